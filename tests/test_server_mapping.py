"""The service beside a plaintext index with the server's default mapping and analyser."""

import json
import random

import pytest
from conftest import Site
from elasticsearch import helpers
from plaintext import Plain, ndjson
from service import Service

WORDS = "red deer park tide mast loan".split()  # each is its own stem, and none is a stop word
PROSE = [
    {"subject": "Confidential: IT policy", "body": "Don't mail ana@example.com about v3.5.", "month": "May", "n": 5},
    {"subject": "Travel policy", "body": "Confidentiality matters; don a coat, 3 or 5.", "month": "June", "n": 55},
    {
        "subject": "Will: a policy",
        "body": "请寄回东京都的请求书",
        "month": "May",
        "at": "2001-04-09T18:12:00-07:00",
    },
    {"subject": "Reed", "body": "东京的书", "tags": ["Top Secret", "misc"]},
]


def sources():
    rng = random.Random(0)
    yield from PROSE
    for _ in range(80):
        yield {name: " ".join(rng.choices(WORDS, k=rng.randint(1, 4))) for name in ("text", "body")}


@pytest.fixture(scope="module")
def both(server, tmp_path_factory):
    plain = Plain(server, {})
    lines = [line for id, source in enumerate(sources()) for line in ({"index": {"_id": str(id)}}, source)]
    assert not plain.ask("POST", "/_bulk?refresh=true", ndjson(*lines))["errors"]
    with Service(Site(tmp_path_factory.mktemp("mapping"))) as service:
        actions = ({"_index": service.index, "_id": id, "_source": each} for id, each in enumerate(sources()))
        helpers.bulk(service.client(), actions)
        yield service, plain
    plain.ask("DELETE", "")


def assert_same(both, query):
    service, plain = both
    request = {"query": query, "size": 100}
    ours, theirs = service.ask("POST", "/_search", request)[1], plain.ask("POST", "/_search", request)
    assert {hit["_id"] for hit in ours["hits"]["hits"]} == {hit["_id"] for hit in theirs["hits"]["hits"]}, query
    assert service.ask("POST", "/_count", {"query": query})[1]["count"] == len(theirs["hits"]["hits"])
    return len(theirs["hits"]["hits"])


POLICY = {"match": {"subject": "policy"}}


@pytest.mark.parametrize(
    "query",
    [
        {"term": {"body": "deer"}},
        {"terms": {"body": ["don't", "example.com", "absent"]}},
        {"term": {"body": "don"}},
        {"term": {"body": "5"}},
        {"term": {"body": "京"}},
        {"term": {"tags": "secret"}},
        {"prefix": {"body": "confid"}},
        {"bool": {"must": POLICY, "must_not": {"term": {"subject": "confidential"}}}},
        {"bool": {"must": [POLICY, {"match": {"month": "May"}}]}},
        {"match": {"subject": {"query": "IT policy", "operator": "and"}}},
        {"match": {"subject": {"query": "Will policy", "operator": "and"}}},
        {"query_string": {"query": '"red deer" "tide mast"'}},
        {"query_string": {"query": "month:june subject:confidential"}},
        {"query_string": {"query": "month: may AND policy"}},
        {"query_string": {"query": "IT policy", "default_operator": "AND"}},
    ],
    ids=json.dumps,
)
def test_prose_fields_and_stop_words(both, query):
    assert assert_same(both, query) > 0


def test_days_and_keywords(both):
    assert assert_same(both, {"range": {"at": {"gte": "2001-04-10"}}}) == 1
    assert assert_same(both, {"range": {"month.keyword": {"gte": "K"}}}) == 2
    assert assert_same(both, {"range": {"n": {"gte": 9, "lte": 1}}}) == assert_same(both, {"term": {"n": 0}}) == 0


def random_query(rng, depth=1):
    def operand():
        word, phrase = rng.choice(WORDS), f'"{" ".join(rng.sample(WORDS, 2))}"'
        group = f"({random_query(rng, depth - 1)})" if depth else word
        return rng.choice(["", "", "", "+", "-", "NOT "]) + rng.choice([word, word, phrase, f"body:{word}", group])

    return operand() + "".join(rng.choice([" ", " ", " AND ", " OR "]) + operand() for _ in range(rng.randrange(4)))


@pytest.mark.parametrize("operator", ["OR", "AND"])
def test_random_query_strings(both, operator):
    rng = random.Random(operator)
    queries = [{"query": random_query(rng), "default_operator": operator, "default_field": "text"} for _ in range(120)]
    assert sum(assert_same(both, {"query_string": query}) > 0 for query in queries) > 60


def test_a_long_chinese_word_is_counted_as_the_library_counts_it(both):
    service, _ = both
    with service.site.open() as docs:
        count = service.ask("POST", "/_count", {"query": {"query_string": {"query": "东京都的请求书"}}})[1]["count"]
        assert count == docs.count("东京都的请求书") == 1
