"""Seeded documents, and requests of every kind that the service supports."""

import random

WORDS = "red deer park tide mast loan weed lawn bank coin".split()  # each is its own stem, and none is a stop word
KINDS = ["Annual Report", "Report", "memo", "Memo", "10", "9", "Zoë"]
TAGS = ["ab", "cd", "ef", "Gh", "a b"]
TEXT = {"type": "text"}
MAPPING = {
    "properties": {
        **dict.fromkeys(["text", "body", "title"], TEXT),
        "kind": {"type": "text", "fields": {"raw": {"type": "keyword"}}},
        "by": {"properties": {"tags": {"type": "keyword"}, "note": TEXT}},
        **{name: {"type": "long"} for name in ("n", "count", "marks")},
        "price": {"type": "double"},
        "at": {"type": "date"},
        "open": {"type": "boolean"},
    }
}


class Requests:
    """For an index that has `MAPPING` if `declared`, and else the mapping that its documents give it."""

    def __init__(self, seed, declared):
        self.rng = random.Random(seed)
        self.keywords = {"kind.raw": KINDS, "by.tags": TAGS}
        if not declared:
            self.keywords = {"kind.keyword": KINDS, "by.tags.keyword": TAGS}

    def pick(self, *choices):
        return self.rng.choice(choices)

    def maybe(self, **options):
        return {name: value for name, value in options.items() if self.rng.random() < 0.4}

    def words(self, most=3):
        return " ".join(self.rng.choices(WORDS, k=self.rng.randint(1, most)))

    def day(self):
        return f"{self.pick(2023, 2024)}-{self.rng.randint(1, 12):02}-{self.pick(1, 15, 28):02}"

    def moment(self):
        time = f"T{self.pick('00', '09', '23')}:{self.pick('00', '30')}:00"
        return self.day() + self.pick("", f"{time}Z", f"{time}.250Z", f"{time}-07:00", time)

    def source(self, n):
        rng = self.rng
        whole = {
            **{name: self.words(6) for name in ("text", "body", "title")},
            "kind": rng.choice(KINDS) if n else "memo",
            "by": {"tags": rng.choices(TAGS, k=rng.randint(1, 3)), "note": self.words()},
            "count": rng.randint(-5, 30),
            "marks": rng.choices(range(6), k=rng.randint(1, 3)),
            "price": rng.randint(-20, 200) / 4 if n else 0.5,
            "at": self.moment(),
            "open": rng.random() < 0.5,
        }
        return {"n": n} | {name: value for name, value in whole.items() if not n or rng.random() < 0.85}

    def text_field(self):
        return self.pick("text", "body", "title", "by.note")

    def text_fields(self):
        return self.pick(["body", "title^2"], ["text", "by.note"], ["t*e", "body"], ["body"])

    def keyword(self):
        name = self.rng.choice(list(self.keywords))
        return name, self.rng.choice(self.keywords[name])

    def number(self):
        name = self.pick("count", "marks", "price")
        return name, self.rng.randint(0, 60) / 4 if name == "price" else self.rng.randint(-1, 9)

    def value(self):
        return self.pick(self.keyword(), self.number(), ("open", self.pick(True, False)), ("at", self.day()))

    def bounds(self, draw):
        return {self.pick(*names): draw() for names in (("gt", "gte"), ("lt", "lte")) if self.rng.random() < 0.7}

    def date_bound(self):
        steps = self.pick("+1M", "-3d/d", "/M", "/w", "/y", "+12h")
        return self.pick(self.day(), self.moment(), f"{self.day()}||{steps}", "now-1y", 1_700_000_000_000)

    def simple_syntax(self, depth=1):
        def operand():
            word, group = self.words(1), f"({self.simple_syntax(depth - 1)})" if depth else "tide"
            return self.pick("", "", "-") + self.pick(word, word, f"{word[:3]}*", f'"{self.words(2)}"', group)

        return operand() + "".join(self.pick(" ", " + ", " | ") + operand() for _ in range(self.rng.randrange(3)))

    def by_words(self):
        field, fields, words, word = self.text_field(), self.text_fields(), self.words(), self.words(1)
        operator, typo = self.pick("and", "or"), word[:-1] + "x"
        kind = self.pick("best_fields", "most_fields", "phrase", "phrase_prefix", "bool_prefix")
        return self.pick(
            {"match": {field: words}},
            {"match": {field: {"query": words, **self.maybe(operator=operator, boost=2)}}},
            {"match": {field: {"query": " ".join(self.rng.sample(WORDS, 4)), "minimum_should_match": "50%"}}},
            {"match": {field: {"query": typo, "fuzziness": self.pick(1, "AUTO", "AUTO:4,8")}}},
            {"match_phrase": {field: {"query": " ".join(self.rng.sample(WORDS, 2)), **self.maybe(slop=2)}}},
            {"match_phrase_prefix": {field: words[:-1]}},
            {"match_bool_prefix": {field: {"query": words[:-1], "operator": operator}}},
            {"multi_match": {"query": words[: -1 if "prefix" in kind else None], "fields": fields, "type": kind}},
            {"query_string": {"query": f"{word} OR title:({words})", "fields": fields}},
            {"simple_query_string": {"query": self.simple_syntax(), "fields": fields, "default_operator": operator}},
            {"term": {field: word}},
            {"prefix": {field: word[:2]}},
            {"wildcard": {field: self.pick(f"*{word[-2:]}", f"{word[0]}*{word[-1]}", f"?{word[1:]}")}},
            {"fuzzy": {field: typo}},
        )

    def by_values(self):
        (name, value), (keyword, text), (number, _) = self.value(), self.keyword(), self.number()
        zone = self.maybe(time_zone=self.pick("+02:00", "America/New_York"))
        return self.pick(
            {"term": {name: value}},
            {"match": {name: value}},
            {"terms": {keyword: self.rng.sample(self.keywords[keyword], 2)}},
            {"prefix": {keyword: text[:2]}},
            {"wildcard": {keyword: f"*{text[-2:]}"}},
            {"range": {keyword: self.bounds(lambda: self.rng.choice(self.keywords[keyword]))}},
            {"range": {number: self.bounds(lambda: self.rng.randint(0, 40) / 2)}},
            {"range": {"at": self.bounds(self.date_bound) | zone}},
            {"exists": {"field": self.pick(name, self.text_field(), "by", "absent")}},
            {"ids": {"values": [str(n) for n in self.rng.sample(range(200), 40)]}},
            self.pick({"match_all": {}}, {"match_none": {}}, {"term": {"absent": 1}}),
        )

    def query(self, depth=2):
        if not depth or self.rng.random() < 0.6:
            return self.pick(self.by_words, self.by_values)()

        def some():
            return [self.query(depth - 1) for _ in range(self.rng.randint(1, 2))]

        roles = self.maybe(must=some(), should=some() + some(), must_not=some(), filter=some())
        roles |= self.maybe(minimum_should_match=self.pick(1, 2, "-1")) if "should" in roles else {}
        return self.pick(
            {"bool": roles},
            {"bool": roles},
            {"dis_max": {"queries": some()}},
            {"constant_score": {"filter": some()[0]}},
        )

    def sort(self):
        def key():
            options = self.maybe(order=self.pick("asc", "desc"), missing="_first", mode=self.pick("min", "max"))
            return self.pick({self.value()[0]: options}, {self.value()[0]: self.pick("asc", "desc")}, self.value()[0])

        return [key() for _ in range(self.rng.randrange(3))] + [{self.pick("n", "_id"): self.pick("asc", "desc")}]

    def measure(self):
        field = self.pick("count", "marks", "price", "at")
        return self.pick(
            {self.pick("min", "max", "value_count", "cardinality"): {"field": field}},
            {self.pick("avg", "sum", "stats"): {"field": self.number()[0]}},
            {self.pick("value_count", "cardinality"): {"field": self.keyword()[0]}},
        )

    def buckets(self):
        (name, _), (keyword, text), (number, _) = self.value(), self.keyword(), self.number()
        order, zone = self.pick({"_key": "asc"}, {"_key": "desc"}, {"_count": "asc"}), self.pick("-05:00", "+05:30")
        zones, interval = self.pick(zone, "Europe/Berlin"), self.pick("month", "quarter", "year", "1w")
        calendar = self.maybe(time_zone=zones, format="yyyy-MM-dd", min_doc_count=1)
        stretches = [{"to": 3}, {"from": 2.5, "to": 10}, {"from": 10, **self.maybe(key="high")}]
        days = [{"to": self.day()}, {"from": f"{self.day()}||/M"}]
        return self.pick(
            {"terms": {"field": name, "shard_size": 999, **self.maybe(size=3, order=order, min_doc_count=2)}},
            {"terms": {"field": keyword, **self.maybe(missing="none", exclude=[text])}},
            {"histogram": {"field": number, "interval": self.pick(2, 7.5), **self.maybe(min_doc_count=1, offset=1)}},
            {"date_histogram": {"field": "at", "calendar_interval": interval, **calendar}},
            {"date_histogram": {"field": "at", "fixed_interval": "45d", **self.maybe(time_zone=zone)}},
            {"range": {"field": number, "ranges": stretches, **self.maybe(keyed=True)}},
            {"date_range": {"field": "at", "ranges": days, **self.maybe(time_zone=zones, format="yyyy-MM-dd")}},
            {"filter": self.query(0)},
            {"filters": {"filters": {"b": self.query(0), "a": self.query(0)}}},
            {"missing": {"field": name}},
        )

    def aggregations(self, depth=2):
        def one():
            if not depth or self.rng.random() < 0.3:
                return self.measure()
            return self.buckets() | self.maybe(aggs=self.aggregations(depth - 1))

        return {name: one() for name in "xy"[: self.rng.randint(1, 2)]}

    def search(self):
        (keyword, text), request = self.keyword(), {"query": self.query(), "size": 300}
        pages = {"sources": [{"k": {"terms": {"field": keyword}}}], "size": 3, **self.maybe(after={"k": text})}
        outermost = self.maybe(pages={"composite": pages}, all={"global": {}, "aggs": {"x": self.measure()}})
        if self.rng.random() < 0.5:
            request |= {"sort": self.sort(), **self.maybe(size=7, **{"from": 3})}
        return request | self.maybe(aggs=self.aggregations() | outermost) | self.maybe(post_filter=self.query(0))
