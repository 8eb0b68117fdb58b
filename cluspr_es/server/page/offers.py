"""Which fields the page offers as filters, and their counts for one search."""

from dataclasses import replace

from cluspr_es.documents import Bucket
from cluspr_es.fields.computed import TOPIC
from cluspr_es.query.names import BUILT_IN
from cluspr_es.search.searcher import Counted, Profile, Searcher
from cluspr_es.server.page.asking import Search, options_of, query_of
from cluspr_es.server.protocol import Json

_FIRST = ("date", "from", "sender", "author", "to", "label", "type")
_OF_ONE_DOCUMENT = ("path", "message_id", "thread", "in_reply_to", "references")
_LOOKED_AT, _LISTED, _UNASKED = 24, 300, 4  # fields: whose values are, that can be chosen, and that have a facet anyway
_BUCKETS = 40
_FINER = (("month", 3), ("day", 2))  # each unit, and over how many of the one before it the matches may spread


class Offers:
    def __init__(self, searcher: Searcher, asked: Search) -> None:
        self._searcher, self._asked = searcher, asked
        vectors = {each.name for each in searcher.settings.vector_fields}
        stored = sorted(searcher.fields - vectors - {*BUILT_IN, TOPIC, ""})
        spellings = {name.casefold(): name for name in stored if name == name.strip()}  # no query can name the others
        first = [spellings.pop(name) for name in _FIRST if name in spellings]
        names = [*first, *sorted(spellings.values(), key=_OF_ONE_DOCUMENT.__contains__)][:_LISTED]
        in_use = [*asked.facets, *(each.field for each in asked.filters if each.field != "thread")]
        self._in_use = [name for name in dict.fromkeys(in_use) if name in names]
        looked_at = [name for name in names[:_LOOKED_AT] if name not in _OF_ONE_DOCUMENT] + self._in_use
        self._profiles = {name: searcher.profile(name) for name in looked_at}
        self.kinds = {name: self._profiles[name].kind if name in self._profiles else "text" for name in names}
        self.dates = self._main_date()

    def _main_date(self) -> str | None:
        """The first that most documents have. A file's time, which all may have, says least."""
        dates = [each for each in self._profiles.values() if each.kind == "date"]
        dates.sort(key=lambda each: (2 * each.values < self._searcher.size, each.name == "modified"))
        ranged = [each.field for each in self._asked.filters if self.kinds.get(each.field) == "date"]
        return ranged[-1] if ranged else dates[0].name if dates else None

    def _groups(self, field: Profile) -> bool:
        """Whether its values part the collection into groups."""
        is_shared = field.name.casefold() in _FIRST or 2 * field.different <= field.values
        is_common = 20 * field.values >= self._searcher.size
        return field.kind == "text" and field.different > 1 and is_shared and is_common and not field.is_prose

    def _counted(self, facets: list[str], unchosen: str = "") -> dict[str, Counted]:
        options = replace(options_of(self._searcher, self._asked, unchosen), facets=tuple(facets), buckets=_BUCKETS)
        return self._searcher.facets(query_of(self._searcher, self._asked), options)

    def facets(self) -> list[Json]:
        """A field of which values are chosen is counted without that choice, so that others can be added to it."""
        unasked = [name for name, each in self._profiles.items() if self._groups(each)][:_UNASKED]
        topics = [TOPIC] if self._searcher.abstracts() and TOPIC not in self._searcher.fields else []
        shown = list(dict.fromkeys([*filter(None, [self.dates]), *unasked, *topics, *self._in_use]))
        listed = [name for name in shown if self.kinds.get(name, "text") == "text"]
        counts = self._counted([name for name in listed if not self._asked.chosen(name)])
        for name in listed:
            if chosen := self._asked.chosen(name):
                buckets, left_out = self._counted([name], name)[name]
                counts[name] = Counted(buckets + self._rarer(name, chosen, buckets), left_out)
        return [
            {"name": name, "kind": self.kinds.get(name, "text")} | counts.get(name, Counted([]))._asdict()
            for name in shown
            if name not in counts or counts[name].buckets or name in self._in_use
        ]

    def _rarer(self, name: str, chosen: list[str], common: list[Bucket]) -> list[Bucket]:
        """The chosen values that are not among the commonest."""
        if not (missing := set(chosen) - {bucket.value for bucket in common}):
            return []
        counts = {bucket.value: bucket.count for bucket in self._counted([name])[name].buckets}
        return [Bucket(value, counts.get(value, 0)) for value in sorted(missing)]

    def histogram(self) -> Json | None:
        if not (field := self.dates):
            return None
        buckets = self._counted([f"{field}:year"])[field].buckets
        for unit, most in _FINER:
            if not buckets or _span(buckets) > most:
                break
            buckets = self._counted([f"{field}:{unit}"])[field].buckets
        return {"field": field, "buckets": buckets} if len(buckets) > 1 else None


def _span(buckets: list[Bucket]) -> int:
    """In years or in months, as they are."""
    first, last = ([int(part) for part in bucket.value.split("-")] for bucket in (buckets[0], buckets[-1]))
    return last[0] - first[0] + 1 if len(first) == 1 else 12 * (last[0] - first[0]) + last[1] - first[1] + 1
