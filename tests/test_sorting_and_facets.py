"""Sorting, facets and totals against a scan of the plaintext, and against a plaintext server."""

import random
from collections import Counter
from datetime import date, timedelta
from functools import cmp_to_key

import pytest
from plaintext import Plain, ndjson
from scanning import STEM, WORDS, lives, make, stretches, values

from cluspr_es import Bucket, Document, QueryError, UsageError
from cluspr_es.segment import records
from cluspr_es.writing import merging

SORTABLE = ["big", "price", "date", "due", "sender", "tag", "title", "id"]
WIDTHS = {"year": 4, "month": 7, "day": 10}


def query(rng):
    """Its text, what it means, and the same for a server."""
    word, low = rng.choice(WORDS[:-2]), rng.choice([0, 2, 9])
    return rng.choice(
        [
            ("*", lambda d: True, {"match_all": {}}),
            (f'text:"{word}"', lambda d: word in d.text.split(), {"match": {"text": word}}),
            (f"price:>={low}", lambda d: d.fields.get("price", -1) >= low, {"range": {"price": {"gte": low}}}),
            (word, lambda d: any(STEM(word) in map(STEM, words) for words in stretches(d)), None),
        ]
    )


def orders(rng, names):
    return [(name, rng.random() < 0.5) for name in rng.sample(names, rng.randint(1, 3))]


def comparable(value):
    return f"{value}T00:00:00Z" if isinstance(value, str) and value[:2] == "20" and len(value) == 10 else value


def in_order(documents, by):
    def compare(a, b):
        for name, descending in [*by, ("id", False)]:
            x, y = ((max if descending else min)(map(comparable, values(d, name)), default=None) for d in (a, b))
            if x != y:
                return 1 if x is None else -1 if y is None else 1 if (x < y) == descending else -1
        return 0

    return [document.id for document in sorted(documents, key=cmp_to_key(compare))]


def spelt(by):
    return [f"{name}:desc" if descending else name for name, descending in by]


def written(value):
    return f"{value:g}" if isinstance(value, float) else str(value)


@pytest.mark.parametrize("part", [records.PART, 30], ids=["short documents", "documents in several parts"])
def test_random_sorts_and_facets_equal_a_scan(site, monkeypatch, part):
    monkeypatch.setattr(records, "PART", part)
    monkeypatch.setattr(merging, "_TINY", 0)
    rng = random.Random(part)
    with site.create(max_topics=2) as docs:
        for live in lives(docs, part):
            for _ in range(60):
                (text, means, _), by = query(rng), orders(rng, SORTABLE)
                matches, offset, limit = list(filter(means, live)), rng.choice([0, 0, 7]), rng.choice([1, 3, 20, None])
                name, dated = rng.choice(["big", "price", "sender", "tag", "title"]), rng.choice(["date", "due"])
                interval, buckets = rng.choice(list(WIDTHS)), rng.choice([1, 4, 100])
                asked = {"sort": spelt(by), "facets": [name, f"{dated}:{interval}"], "buckets": buckets}
                found = docs.search(text, limit, offset=offset, all=limit is None, **asked)
                assert [hit.id for hit in found.hits] == in_order(matches, by)[offset:][:limit], (text, by)
                assert found.total == len(matches)

                counts = Counter(value for d in matches for value in set(values(d, name)))
                commonest = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:buckets]
                assert found.facets[name] == [Bucket(written(value), count) for value, count in commonest]
                assert found.facets_cut.get(name, 0) == len(counts) - len(commonest)
                periods = Counter(p for d in matches for p in {day[: WIDTHS[interval]] for day in values(d, dated)})
                assert found.facets[dated] == [Bucket(*pair) for pair in sorted(periods.items())]


def test_sorts_and_facets_are_those_of_a_plaintext_server(site, server):
    rng = random.Random(5)
    live = [make(rng, f"d{number}") for number in range(200)]
    types = {"big": "long", "price": "double", "date": "date", "due": "date", "sender": "keyword", "tag": "keyword"}
    plain = Plain(server, {"number_of_replicas": 0})
    plain.ask("PUT", "/_mapping", {"properties": {k: {"type": v} for k, v in (types | {"key": "keyword"}).items()}})
    for document in live:  # a server's own stand-ins for a missing value are the two extremes
        if abs(document.fields.get("big", 0)) >= 2**63 - 1:
            document.fields["big"] //= 2
    lines = [line for d in live for line in ({"index": {"_id": d.id}}, {"key": d.id, "text": d.text} | d.fields)]
    plain.ask("POST", "/_bulk?refresh=true", ndjson(*lines))
    with site.create(max_topics=2) as docs:
        docs.add(live)
        for text, _, clause in [each for _ in range(80) if (each := query(rng))[2]]:
            by, name = orders(rng, list(types)), rng.choice(["big", "price", "sender", "tag"])
            dated, interval = rng.choice(["date", "due"]), rng.choice(list(WIDTHS))
            histogram = {"field": dated, "calendar_interval": interval, "min_doc_count": 1}
            body = {
                "query": clause,
                "size": 15,
                "sort": [{n: "desc" if d else "asc"} for n, d in [*by, ("key", False)]],
            }
            body["aggs"] = {"values": {"terms": {"field": name, "size": 5}}, "dates": {"date_histogram": histogram}}
            theirs = plain.ask("POST", "/_search", body)
            ours = docs.search(text, 15, sort=spelt(by), facets=[name, f"{dated}:{interval}"], buckets=5)
            assert [hit.id for hit in ours.hits] == [hit["_id"] for hit in theirs["hits"]["hits"]], (text, by)
            assert ours.total == theirs["hits"]["total"]["value"]
            counted = {key: each["buckets"] for key, each in theirs["aggregations"].items()}
            assert ours.facets[name] == [Bucket(written(each["key"]), each["doc_count"]) for each in counted["values"]]
            assert ours.facets[dated] == [
                Bucket(each["key_as_string"][: WIDTHS[interval]], each["doc_count"]) for each in counted["dates"]
            ]
    plain.ask("DELETE", "")


@pytest.fixture(scope="module")
def many(shared_site):
    first = date(1990, 1, 1)
    made = [
        Document(f"d{n}", "common" + " some" * (n % 4 == 0), fields={"date": str(first + timedelta(n * 7919 % 10_500))})
        for n in range(10_500)
    ]
    with shared_site.create(max_topics=1) as docs:
        docs.add(made)
        yield docs, made


def test_a_total_is_counted_to_ten_thousand_and_facets_to_the_end(many):
    docs, made = many
    for query in ("common", '"common"', "common -absent", "*"):
        found = docs.search(query, facets="date:year")
        assert (found.total, found.more) == (10_000, True)
        assert sum(bucket.count for bucket in found.facets["date"]) == len(made)
    assert (found := docs.search("common", 0, all=True)).total == len(made) and not found.more
    assert (found := docs.search("some")).total == len(made) // 4 and not found.more


def test_the_first_of_very_many_matches(many):
    docs, made = many
    for query, matches in (("common", made), ("some", made[::4])):
        assert [hit.id for hit in docs.search(query, 5, sort="date:desc").hits] == in_order(matches, [("date", 1)])[:5]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"facets": "date:day"}, "limit is 10,000"),
        ({"facets": "date", "buckets": 10_001}, "10,000 buckets"),
        ({"facets": "date:week"}, "year, month, day"),
        ({"sort": "date:down"}, "asc, desc"),
        ({"sort": "dat"}, "Known fields: date"),
        ({"sort": "text"}, "whole text"),
        ({"facets": "id"}, "no facet"),
        ({"sort": ["date"] * 33}, "at most 32"),
        ({"sort": "date", "routing": "abstracts"}, "loses matches"),
    ],
)
def test_what_cannot_be_done_is_refused(many, options, cause):
    with pytest.raises(UsageError, match=cause):
        many[0].search("common", **options)


def test_a_field_of_mixed_values(local):
    mixed = ["10", 9, "$2.50", "n/a", "2001-01-01", "007", 2**64 + 1, str(2**64), True]
    with local.create() as docs:
        docs.add([Document(str(value), "x", fields={"v": value}) for value in mixed] + [Document("none", "x")])

        def order(sort):
            return " ".join(hit.id for hit in docs.search("x", sort=sort).hits)

        assert order("v") == f"$2.50 007 9 10 {2**64} {2**64 + 1} 2001-01-01 n/a True none"
        assert order("V:DESC") == f"{2**64 + 1} {2**64} 10 9 007 $2.50 2001-01-01 True n/a none"
        assert order("v.keyword") == f"$2.50 007 10 {2**64} {2**64 + 1} 2001-01-01 9 n/a True none"


def test_dates_that_can_be_read_two_ways_are_not_put_in_order(local):
    with local.create() as docs:
        docs.add([Document("a", "x", fields={"due": "01/02/2024", "name": "x"})])
        for options in ({"sort": "due"}, {"facets": "due:month"}):
            with pytest.raises(QueryError, match="day first or month first"):
                docs.search("x", **options)
        with pytest.raises(QueryError, match="holds no dates"):
            docs.search("x", facets="name:year")
        assert docs.search("x", facets="due").facets == {"due": [Bucket("01/02/2024", 1)]}


def test_a_bucket_is_a_filter_for_its_documents(local):
    dates = ["2001-03-31T23:00:00-08:00", "2001-04-01T01:00:00+09:00", "2001-04-30", "1969-12-31T23:59:59.5"]
    with local.create() as docs:
        docs.add([Document(date, "x", fields={"Date" if at else "date": date}) for at, date in enumerate(dates)])
        found = docs.search("x", facets=["date:month", "date:year"]).facets
        assert found["date"] == [Bucket("1969-12", 1), Bucket("2001-03", 1), Bucket("2001-04", 2)]
        assert all(docs.count(f"date:{each.value}") == each.count for each in found["date"] + found["date:year"])
        assert [hit.id for hit in docs.search(sort="date").hits] == [dates[3], dates[1], dates[0], dates[2]]
