"""The official client against the service, and the same requests against a plaintext index on a real server."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import Site
from corpus import SUBJECTS, documents
from elasticsearch import ConflictError, NotFoundError, helpers
from plaintext import Plain, ndjson
from service import Service

from cluspr_es.text.model_files import DEFAULT_MODEL
from cluspr_es.text.stopwords import stop_words

ANALYSIS = {
    "tokenizer": {"words": {"type": "pattern", "pattern": r"[^\p{L}\p{N}]+"}},
    "filter": {
        "stems": {"type": "snowball", "language": "English"},
        "stops": {"type": "stop", "stopwords": sorted(stop_words("en"))},
    },
    "analyzer": {"default": {"tokenizer": "words", "filter": ["lowercase", "asciifolding", "stops", "stems"]}},
}


def sources():
    rng, subjects = random.Random(1), list(SUBJECTS)
    for n, document in enumerate(documents(120)):
        source = {"title": " ".join(rng.sample(SUBJECTS[subjects[n % 3]], 2)), "n": n, "id": 1000 + n}
        source["text" if n % 5 else "body"] = document.text
        source |= {"kind": rng.choice(["Annual Report", "Report", "memo"]), "day": f"2024-{1 + n % 12:02}-15"}
        yield document.id, source | {"open": n % 7 == 0, "by": {"tags": rng.sample("ab cd ef gh".split(), 2)}}


@pytest.fixture(scope="module")
def plain(server):
    """The same documents, once stemmed as a collection is and once with the server's default analysis."""
    indices = {"stemmed": Plain(server, {"analysis": ANALYSIS}), "exact": Plain(server, {})}
    for index in indices.values():
        lines = [line for id, source in sources() for line in ({"index": {"_id": id}}, source)]
        assert not index.ask("POST", "/_bulk?refresh=true", ndjson(*lines))["errors"]
    yield indices
    for index in indices.values():
        index.ask("DELETE", "")


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    with Service(Site(tmp_path_factory.mktemp("loaded"))) as service:
        actions = ({"_index": service.index, "_id": id, "_source": source} for id, source in sources())
        assert helpers.bulk(service.client(), actions, chunk_size=50, refresh="wait_for") == (120, [])
        yield service


@pytest.fixture
def empty(site):
    with Service(site) as service:
        yield service


def hits(service, **request):
    return service.client().search(index=service.index, **request)["hits"]


SOIL, TIDE, MEMO = {"match": {"text": "soil"}}, {"match": {"title": "tide mast"}}, {"term": {"kind": "memo"}}
THREE = [SOIL, MEMO, {"range": {"n": {"lt": 60}}}]
STEMMED = [
    {"match": {"text": "the Tomatoes and violins"}},
    {"match": {"body": "run"}},
    {"match": {"text": {"query": "soil and compost", "operator": "and"}}},
    {"match": {"text": {"query": "soil weed lawn spade", "minimum_should_match": "75%"}}},
    {"match": {"n": 7}},
    {"match": {"kind.keyword": "Report"}},
    {"multi_match": {"query": "anchor ledger", "fields": ["title", "bo*", "absent"]}},
    {"multi_match": {"query": "soil hedge", "fields": ["title", "text"], "operator": "and"}},
    {"multi_match": {"query": "violin"}},
    {"query_string": {"query": "(soil OR tide) AND NOT week"}},
    {"query_string": {"query": "+loan -audit budget", "default_field": "text"}},
    {"query_string": {"query": "the soil weed", "fields": ["title", "text"], "default_operator": "AND"}},
    {"query_string": {"query": "title:(tide OR soil) AND n:[10 TO 90}"}},
    {"query_string": {"query": "absent:x OR kind.keyword:Report"}},
    {"bool": {"must": SOIL, "should": TIDE, "must_not": [MEMO]}},
    {"bool": {"filter": [MEMO], "should": [SOIL, TIDE], "minimum_should_match": 1}},
    {"bool": {"should": THREE, "minimum_should_match": -1}},
    {"bool": {"should": THREE, "minimum_should_match": 0}},
    {"bool": {"must_not": [SOIL, {"match": {"absent": "soil"}}, {"match": {"text": "!"}}]}},
]
EXACT = [
    {"match_all": {}},
    {"bool": {}},
    {"query_string": {"query": "*"}},
    {"query_string": {"query": '"for in"', "default_field": "text"}},
    {"query_string": {"query": "regat* OR violn~1"}},
    {"match": {"text": {"query": "vioiln", "fuzziness": "AUTO"}}},
    {"match_phrase": {"text": "for in"}},
    {"multi_match": {"query": "running", "type": "phrase", "fields": ["body"]}},
    {"term": {"kind": "report"}},
    {"term": {"kind.keyword": {"value": "Annual Report"}}},
    {"term": {"text": "runs"}},
    {"term": {"open": True}},
    {"term": {"id": 1005}},
    {"terms": {"n": [1, 2.0, "3"]}},
    {"terms": {"by.tags": ["ab", "cd"]}},
    {"terms": {"_id": ["d1", "d2", "absent"]}},
    {"range": {"n": {"gt": 5, "lte": 20}}},
    {"range": {"id": {"gte": 999, "lt": 1003}}},
    {"range": {"day": {"gte": "2024-03-15", "lt": "2024-06-15"}}},
    {"prefix": {"text": "runn"}},
    {"prefix": {"kind": "ann"}},
    {"prefix": {"kind.keyword": "Ann"}},
]
EMPTY = [
    {"match": {"absent": "soil"}},
    {"match": {"Text": "soil"}},
    {"match": {"text": ""}},
    {"term": {"text": "Soil"}},
    {"term": {"kind.keyword": "report"}},
    {"terms": {"kind": []}},
    {"range": {"absent": {"gt": 1}}},
    {"bool": {"should": THREE, "minimum_should_match": 4}},
]


@pytest.mark.parametrize("query", STEMMED + EXACT + EMPTY, ids=json.dumps)
def test_matches_equal_a_plaintext_index(loaded, plain, query):
    theirs = plain["stemmed" if query in STEMMED else "exact"].ask("POST", "/_search", {"query": query, "size": 200})
    expected = {hit["_id"]: hit["_source"] for hit in theirs["hits"]["hits"]}
    assert bool(expected) != (query in EMPTY)
    assert {hit["_id"]: hit["_source"] for hit in hits(loaded, query=query, size=200)["hits"]} == expected
    assert hits(loaded, query=query, size=1)["total"] == theirs["hits"]["total"]
    assert loaded.client().count(index=loaded.index, query=query)["count"] == len(expected)


@pytest.mark.parametrize(
    "wanted",
    [False, "title", ["by.*", "n"], ["absent"], {"excludes": ["by", "t*"]}, {"includes": "*", "excludes": "id"}],
)
def test_source_filters_equal_a_plaintext_index(loaded, plain, wanted):
    request = {"query": {"term": {"_id": "d1"}}, "_source": wanted}
    [theirs] = plain["exact"].ask("POST", "/_search", request)["hits"]["hits"]
    assert hits(loaded, body=request)["hits"][0].get("_source") == theirs.get("_source")


def test_pages_follow_the_ranking_of_the_library(loaded):
    query = {"multi_match": {"query": "soil tide loan"}}
    found = [hit for start in range(0, 30, 6) for hit in hits(loaded, query=query, from_=start, size=6)["hits"]]
    with loaded.site.open() as docs:
        expected = docs.search("soil tide loan", 30, "lexical").hits
    assert [(hit["_id"], hit["_score"]) for hit in found] == [(hit.id, hit.score) for hit in expected]


def test_ranking_by_meaning_is_asked_for(local):
    with local.create(model=DEFAULT_MODEL) as docs:
        docs.index(Path(__file__).parents[1] / "examples" / "notes")
        expected = {
            mode: [hit.id for hit in docs.search("automobile", 99, mode).hits] for mode in ("semantic", "neural")
        }
    with Service(local, "--mode", "semantic", model=DEFAULT_MODEL) as service:
        query = {"multi_match": {"query": "automobile"}}
        assert hits(service, query=query, ext={"cluspr": {"mode": "lexical"}})["hits"] == []
        for mode, ext in [("semantic", None), ("neural", {"cluspr": {"mode": "neural"}})]:
            found = hits(service, query=query, ext=ext, size=2, highlight={"fields": {"text": {}}})
            assert [hit["_id"] for hit in found["hits"]] == expected[mode][:2]
            assert found["total"] == {"value": len(expected[mode]), "relation": "eq"}
            assert "<em>car" in found["hits"][0]["highlight"]["text"][0]


def test_track_total_hits(loaded):
    query = {"match": {"text": "week group report"}}
    count = loaded.client().count(query=query)["count"]
    assert "total" not in hits(loaded, query=query, track_total_hits=False)
    for limit, value, relation in [
        (True, count, "eq"),
        (count, count, "eq"),
        (count - 1, count - 1, "gte"),
        (1, 1, "gte"),
    ]:
        for page in [{"size": 0}, {"size": 5}, {"size": 200}, {"from_": 500}]:
            total = hits(loaded, query=query, track_total_hits=limit, **page)["total"]
            assert total == {"value": value, "relation": relation}


def test_parameters_in_the_url(loaded):
    found = loaded.ask("GET", "/@/_search?q=soil&df=title&size=2&from=1&_source=n,id&track_total_hits=1")[1]["hits"]
    assert [set(hit["_source"]) for hit in found["hits"]] == [{"n", "id"}] * 2
    assert found["total"] == {"value": 1, "relation": "gte"}
    client = loaded.client()
    assert client.get(index=loaded.index, id="d3", source_includes="n")["_source"] == {"n": 3}
    assert client.indices.exists(index=loaded.index) and not client.indices.exists(index="other")
    assert client.indices.refresh(index=loaded.index)["_shards"]["failed"] == 0
    with pytest.raises(NotFoundError, match="index_not_found_exception"):
        client.search(index="other")


def test_highlights(local):
    text = "Two <b>cats</b> sat. " + "Nothing happened here. " * 20 + "A cat met a dog."
    with Service(local) as service:
        service.client().index(index=service.index, document={"title": "Cat & dog", "text": text, "tags": ["a", "cat"]})

        def marked(query=None, **highlight):
            query = query or {"match": {"text": "the cat dog"}}
            return hits(service, query=query, highlight=highlight, source=False)["hits"][0].get("highlight")

        [first, last] = marked(fields={"text": {}})["text"]
        assert first.startswith("Two <b><em>cats</em></b> sat.") and last.endswith("A <em>cat</em> met a <em>dog</em>.")
        assert marked(fields={"text": {"number_of_fragments": 1}}) == {"text": [last]}
        assert marked(fields={"text": {}}, encoder="html")["text"][0].startswith("Two &lt;b&gt;<em>cats</em>")
        assert marked(fields={"text": {}}, number_of_fragments=0, pre_tags="", post_tags=[""]) == {"text": [text]}
        assert marked(fields={"title": {}}) is None
        assert marked(fields={"title": {"no_match_size": 3}}) == {"title": ["Cat"]}
        assert marked(fields={"ta*": {}}, require_field_match=False) == {"tags": ["<em>cat</em>"]}
        assert marked({"prefix": {"title": "do"}}, fields={"*": {}}) == {"title": ["Cat & <em>dog</em>"]}


def nested(depth):
    return {"bool": {"must": nested(depth - 1)}} if depth else SOIL


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/@/_search", {"suggest": {}}, "[suggest]"),
        ("/@/_search", {"aggs": {"a": {"geo_bounds": {"field": "n"}}}}, "[geo_bounds]"),
        ("/@/_search", {"aggs": {"a": {"terms": {"field": "kind"}}}}, "[kind.keyword]"),
        ("/@/_search", {"aggs": {"a": {"histogram": {"field": "n", "interval": 1e-6}}}}, "65,536"),
        ("/@/_search", {"sort": ["absent"]}, "[absent]"),
        ("/@/_search", {"sort": ["n"], "search_after": [1, 2]}, "search_after"),
        ("/@/_search", {"knn": {"field": "n", "query_vector": [1]}}, "[dense_vector]"),
        ("/@/_search?scroll=2h", None, "60 minutes"),
        ("/@/_search?routing=a", None, "[routing]"),
        ("/@/_delete_by_query", {}, "[query]"),
        ("/@/_update_by_query", {"script": "ctx.op = 'delete'"}, "ctx.op"),
        ("/@/_mapping", {"properties": {"place": {"type": "geo_point"}}}, "[geo_point]"),
        ("/@/_mapping", {"properties": {"kind": {"type": "long"}}}, "cannot be changed"),
        ("/@/_mapping", {"properties": {"new": {"type": "text", "analyzer": "french"}}}, "french"),
        ("/@/_search", {"size": -1}, "size"),
        ("/@/_search", {"from": 9995}, "10,000"),
        ("/@/_search", b'{"query": ', "JSON"),
        ("/@/_search", b'{"a": ' * 5000, "JSON"),
        ("/@/_search", b'{"\xff": 1}', "JSON"),
        ("/@/_search", {"ext": {"cluspr": {"mode": "psychic"}}}, "semantic"),
        ("/@/_search", {"highlight": {"fields": {"text": {"type": "fvh"}}}}, "[type]"),
        ("/@/_count", {"size": 1}, "[size]"),
        ("/@/_update/d1", {}, "[doc]"),
        ("/@/_doc/d1?if_seq_no=1", {}, "[if_seq_no]"),
        ("/@", {}, "[POST /"),
        ("/_bulk", ndjson({"delete": {"_id": "d1"}}, {"upsert": {"_id": "d2"}}, {}), "[upsert] in line 2"),
        ("/_bulk", ndjson({"index": {"routing": "a"}}, {}), "[routing]"),
        ("/_bulk", ndjson({"index": {}}), "no document"),
        ("/_bulk", None, "no actions"),
        *(
            ("/@/_search", {"query": query}, named)
            for query, named in [
                ({"regexp": {"text": "s.*l"}}, "[regexp]"),
                ({"match": {"text": "a", "title": "b"}}, "one key"),
                ({"match": {"absent": {"query": "a", "analyzer": "french"}}}, "[analyzer]"),
                ({"multi_match": {"query": "a", "type": "cross_fields"}}, "cross_fields"),
                ({"query_string": {"query": "a^2 b"}}, "[^2]"),
                ({"query_string": {"query": "a && b"}}, "[&&]"),
                ({"query_string": {"query": "(a"}}, "bracket"),
                ({"range": {"day": {"gte": "yesterday"}}}, "[yesterday]"),
                ({"bool": {"should": THREE, "minimum_should_match": "2<75%"}}, "2<75%"),
                ({"terms": {"n": list(range(10_001))}}, "10,000"),
                (nested(40), "32 deep"),
            ]
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(loaded, path, body, named):
    status, answer = loaded.ask("POST", path, body)
    assert status == answer["status"] == 400
    assert named in answer["error"]["reason"] == answer["error"]["root_cause"][0]["reason"]
    assert loaded.ask("GET", "/_count")[1]["count"] == 120


def test_bulk_items_equal_a_plaintext_index(empty, server):
    def act(kind, id, source=None):
        return [{kind: {"_id": id}}, *([] if kind == "delete" else [source or {"text": f"{kind} {id}"}])]

    def outline(answer):
        items = [
            (kind, item["_id"], item["status"], item.get("result")) for i in answer["items"] for kind, item in i.items()
        ]
        return answer["errors"], items

    first = [*act("index", "a"), *act("create", "b"), *act("index", "c"), *act("delete", "x"), *act("index", "c")]
    second = [*act("create", "a"), *act("delete", "a"), *act("create", "a"), *act("index", "b"), *act("delete", "b")]
    second += [*act("delete", "b"), *act("index", "c", "{broken"), *act("index", "d", {"_id": "e"}), *act("index", 7)]
    plain = Plain(server, {})
    try:
        for lines in (first, second):
            theirs = plain.ask("POST", "/_bulk?refresh=true", ndjson(*lines))
            assert outline(empty.ask("POST", "/@/_bulk", ndjson(*lines))[1]) == outline(theirs)
        left = {hit["_id"]: hit["_source"] for hit in plain.ask("GET", "/_search")["hits"]["hits"]}
    finally:
        plain.ask("DELETE", "")
    empty.process.kill()  # what was acknowledged is stored
    with empty.site.open() as docs:
        assert {document.id: {"text": document.text} for document in docs.export()} == left


def test_single_documents(empty):
    client, index = empty.client(), empty.index
    odd = [{}, {"text": ""}, {"text": ["x", "y"], "title": None}, {"Text": "a", "id": "b", "big": 2**70, "f": 1.0}]
    odd += [{"text": "word " * 9000, "a": {"b": [{}]}}, *({"path": "p", "type": "t", "modified": n} for n in (1, 2))]
    id = "p/q?r é\n"
    for at, source in enumerate(odd):
        assert client.index(index=index, id=id, document=source)["result"] == ("updated" if at else "created")
        found = client.get(index=index, id=id)
        assert (found["_id"], found["_source"]) == (id, source)
    with pytest.raises(ConflictError):
        client.create(index=index, id=id, document={})
    assert client.delete(index=index, id=id)["result"] == "deleted"
    assert not client.exists(index=index, id=id)
    assert empty.ask("DELETE", "/@/_doc/a")[0] == empty.ask("DELETE", "/other/_doc/a")[0] == 404
    made = [client.index(index=index, document={"text": ["same", "words"]})["_id"] for _ in range(2)]
    assert {hit["_id"] for hit in hits(empty, query={"match": {"text": "word"}})["hits"]} == set(made)
    assert len(set(made)) == 2


def test_concurrent_writers_do_not_fail_each_other(empty):
    def write(n):
        lines = [{"create": {"_id": "contested"}}, {"n": n}, {"index": {}}, {"n": n}, {"index": {"_id": ""}}, {}]
        return [
            next(iter(item.values()))["status"] for item in empty.ask("POST", "/@/_bulk", ndjson(*lines))[1]["items"]
        ]

    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(write, range(48)))
    assert sorted(statuses) == [[201, 201, 400]] + [[409, 201, 400]] * 47
    assert empty.ask("GET", "/@/_doc/contested")[1]["_source"] == {"n": statuses.index([201, 201, 400])}
    assert empty.client().count()["count"] == 49
