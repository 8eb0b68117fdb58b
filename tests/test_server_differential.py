"""Random requests go to the service and to a plaintext index on a real server, and the answers must agree."""

import json

import pytest
from plaintext import Plain, ndjson
from random_requests import MAPPING, Requests
from service import Service

SEARCHES = 250


class Pair:
    def __init__(self, service, plain, index, declared):
        self.service, self.plain, self.index, self.declared = service, plain, index, declared

    def ask(self, path, body=None, method="POST"):
        status, ours = self.service.ask(method, f"/{self.index}{path}", body)
        assert status == 200, (ours, body)
        return ours, self.plain.ask(method, path, body)

    def bulk(self, *lines):
        ours, theirs = (
            [(item["_id"], item["status"], item.get("result")) for each in answer["items"] for item in each.values()]
            for answer in self.ask("/_bulk?refresh=true", ndjson(*lines))
        )
        assert ours == theirs

    def search(self, request):
        ours, theirs = self.ask("/_search", request)
        assert outline(ours, request) == outline(theirs, request), json.dumps(request)
        return ours


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items() if (key, each) != ("meta", {})}
    if isinstance(value, list):
        return list(map(rounded, value))
    return round(value, 9) if isinstance(value, float) else value


def outline(answer, request):
    """All but the scores, and the order that they give."""
    hits = [(hit["_id"], hit.get("sort"), hit["_source"]) for hit in answer["hits"]["hits"]]
    return answer["hits"]["total"], hits if "sort" in request else sorted(hits), rounded(answer.get("aggregations"))


@pytest.fixture(scope="module")
def service(shared_site):
    with Service(shared_site) as started:
        yield started


@pytest.fixture(scope="module", params=["declared", "dynamic"])
def pair(request, service, server):
    """Its documents have come in several commits, and some were replaced or deleted."""
    declared, index = request.param == "declared", f"{service.index}-{request.param}"
    pair, draw = Pair(service, Plain(server, {}), index, declared), Requests(0, declared)
    assert service.ask("PUT", f"/{index}")[0] == 200
    if declared:
        pair.ask("/_mapping", MAPPING, "PUT")
    for numbers in (range(120), range(100, 160), range(160, 200)):
        pair.bulk(*(line for n in numbers for line in ({"index": {"_id": str(n)}}, draw.source(n))))
    pair.bulk(*({"delete": {"_id": str(n)}} for n in range(5, 200, 17)))
    yield pair
    pair.ask("", method="DELETE")


def test_searches(pair):
    draw = Requests(pair.service.site.on_server, pair.declared)
    assert sum(bool(pair.search(draw.search())["hits"]["hits"]) for _ in range(SEARCHES)) > SEARCHES / 2


def test_search_after_and_scroll_give_the_sorted_hits(pair):
    draw = Requests(1, pair.declared)
    for _ in range(12):
        request = {"query": draw.by_words(), "sort": draw.sort(), "size": 40}
        paged, after = [], {}
        while hits := pair.search(request | after)["hits"]["hits"]:
            paged, after = paged + hits, {"search_after": hits[-1]["sort"]}
        scrolled, answer = [], pair.service.ask("POST", f"/{pair.index}/_search?scroll=1m", request)[1]
        while answer["hits"]["hits"]:
            scrolled += answer["hits"]["hits"]
            answer = pair.service.ask("POST", "/_search/scroll", {"scroll_id": answer["_scroll_id"]})[1]
        assert scrolled == paged


def test_several_requests_in_one(pair):
    draw = Requests(2, pair.declared)
    searches = [draw.search() for _ in range(8)]
    ours, theirs = pair.ask("/_msearch?typed_keys=true", ndjson(*(line for each in searches for line in ({}, each))))
    assert list(map(outline, ours["responses"], searches, strict=True)) == list(
        map(outline, theirs["responses"], searches, strict=True)
    )
    ours, theirs = (
        [(each["_id"], each["found"], each.get("_source")) for each in answer["docs"]]
        for answer in pair.ask("/_mget?_source=n,by.*", {"ids": ["3", "5", "absent", "3"]})
    )
    assert ours == theirs


def test_more_like_this(pair):
    for like in ["red red deer deer park", [{"_id": "0"}]]:
        options = {"fields": ["body"], "like": like, "min_term_freq": 1, "minimum_should_match": "100%"}
        pair.search({"query": {"more_like_this": options}, "size": 300})


def test_changes(pair):
    """It comes last, since it changes the documents."""
    draw = Requests(3, pair.declared)
    count = {"source": "ctx._source.n += params.step; ctx._source.remove('price')", "params": {"step": 1000}}
    for _ in range(6):
        lines = []
        for n in draw.rng.choices(range(220), k=12):
            part = draw.maybe(**draw.source(n))
            update = draw.pick({"doc": part}, {"doc": {"n": n} | part, "doc_as_upsert": True}, {"script": count})
            lines += [{"update": {"_id": str(n)}}, update]
        pair.bulk(*lines)
        narrow = {"bool": {"filter": [draw.query(), draw.by_words(), {"range": {"count": {"lt": 5}}}]}}
        ours, theirs = pair.ask("/_delete_by_query?refresh=true", {"query": narrow})
        assert ours["deleted"] == theirs["deleted"]
        change = {"query": draw.query(), "script": f"ctx._source.body = '{draw.words()}'"}
        ours, theirs = pair.ask("/_update_by_query?refresh=true", change)
        assert ours["updated"] == theirs["updated"]
        pair.search({"size": 300})
        pair.search(draw.search() | {"sort": ["_id"]})
