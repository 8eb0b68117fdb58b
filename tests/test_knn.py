"""Vectors that the user supplies, against exact search with numpy."""

import numpy as np
import pytest
from corpus import stored
from elasticsearch import BadRequestError, helpers
from service import Service
from test_secrecy import files, leaks

from cluspr_es import Document
from cluspr_es.errors import QueryError, UsageError

SCORES = {  # as Elasticsearch's reference gives them
    "cosine": lambda rows, query: (1 + rows @ query / np.linalg.norm(rows, axis=1) / np.linalg.norm(query)) / 2,
    "l2_norm": lambda rows, query: 1 / (1 + np.linalg.norm(rows - query, axis=1) ** 2),
    "max_inner_product": lambda rows, query: np.where((p := rows @ query) < 0, 1 / (1 - p), 1 + p),
}


def vectors(count, seed=0):
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(9).normal(size=(40, 24))
    return ((rng.choice(centres, count) + rng.normal(size=(count, 24)) / 2) * rng.uniform(0.7, 1.4, (count, 1))).round(
        5
    )


@pytest.mark.parametrize("similarity", SCORES)
def test_neighbours_through_filters_deletions_and_merges(local, similarity):
    rows, live = vectors(24_000), np.ones(24_000, bool)
    live[::7] = False
    with local.create(max_topics=2) as docs:
        docs.add_vector_field("v", 24, similarity)
        for some in np.split(np.arange(len(rows)), [23_000]):
            docs.add(Document(str(n), "", fields={"v": rows[n].tolist(), "n": n % 100}) for n in some.tolist())
        docs.add([Document("without", "no vector", fields={"v": None})], delete=list(map(str, np.flatnonzero(~live))))
        for filter, passing in [(None, live), ("n:3", live & (np.arange(len(rows)) % 100 == 3)), (None, live)]:
            recalled = 0
            for query in vectors(20, 1):
                exact, hits = np.where(passing, SCORES[similarity](rows, query), 0), docs.knn("v", query, filter=filter)
                found = [int(hit.id) for hit in hits]
                assert [hit.score for hit in hits] == pytest.approx(sorted(exact[found], reverse=True), rel=1e-4)
                recalled += len(set(found) & set(np.argsort(-exact)[:10]))
            assert recalled >= 190
            if filter:
                docs.compact()
        assert not docs.verify().damage


def test_vectors_come_back_as_they_were_given(local):
    given = [np.float32([0.1, -0.0, 3e-40]).tolist(), [0.1, 0.2, 0.3], [1, 2, 3], [1.0, 2, 3.0], None]
    made = [
        Document(str(n), "long " * 1000 * (n % 2 == 0), "", {"a": n, "v": v, "z": "ü"}) for n, v in enumerate(given)
    ]
    with local.create(max_topics=2) as docs:
        docs.add_vector_field("v", 3)
        for some in (made[:1], made[1:]):
            docs.add(some)
        docs.compact()
        assert repr(list(docs.export())) == repr(made) and docs.add(made).unchanged == len(made)


def test_wrong_vectors_are_refused(local):
    with local.create() as docs:
        docs.add_vector_field("v", 2)
        for wrong in ([1], [1, "a"], [0, 0], "1, 2", [[1, 2]]):
            with pytest.raises(UsageError, match="'v'"):
                docs.add([Document("a", "", fields={"v": wrong})])
        with pytest.raises(QueryError, match="no vector field"):
            docs.knn("w", [1, 2])
        assert docs.knn("v", [1, 2]) == []


def test_through_the_service_and_as_secret_as_text(site):
    rows, words = vectors(60), ["tide", "soil", "loan"]
    with Service(site) as service:
        client, index = service.client(), service.index
        client.indices.put_mapping(index=index, properties={"v": {"type": "dense_vector"}})
        sources = [{"v": row.tolist(), "text": words[n % 3], "n": n} for n, row in enumerate(rows)]
        helpers.bulk(client, ({"_index": index, "_id": n, "_source": each} for n, each in enumerate(sources)))
        exact, knn = SCORES["cosine"](rows, rows[5]), {"field": "v", "query_vector": rows[5].tolist(), "k": 4}

        def scores(**request):
            return {int(hit["_id"]): hit["_score"] for hit in client.search(index=index, **request)["hits"]["hits"]}

        def best(among, count=4):
            return pytest.approx({n: exact[n] for n in sorted(among, key=lambda n: -exact[n])[:count]}, rel=1e-5)

        assert scores(knn=knn) == best(range(60)) == scores(query={"knn": knn})
        assert scores(knn=knn | {"filter": {"term": {"text": "soil"}}}) == best(range(1, 60, 3))
        assert scores(knn=knn | {"similarity": 0.999}) == best([5])
        near, worded = scores(knn=knn), scores(query=(query := {"match": {"text": "loan"}}), size=60)
        added = {n: near.get(n, 0) + worded.get(n, 0) for n in near | worded}
        assert scores(knn=knn, query=query, size=60) == pytest.approx(added)
        fused = scores(retriever={"rrf": {"retrievers": [{"knn": knn}, {"standard": {"query": query}}]}}, size=3)
        assert next(iter(fused.items())) == (5, pytest.approx(1 / 61 + 1 / 62))
        assert client.get(index=index, id="5")["_source"] == sources[5]
        with pytest.raises(BadRequestError, match="24 finite numbers"):
            client.index(index=index, document={"v": [1.0]})
        assert "query_vector" not in site.run("audit", "--json").stdout
    forms = [str(rows[5, 0]).encode(), *(rows[5, :2].astype(kind).tobytes() for kind in ("<f4", "<f8", ">f4", ">f8"))]
    assert leaks([*stored(site).values(), *(path.read_bytes() for path in files(site.home))], forms) == set()
