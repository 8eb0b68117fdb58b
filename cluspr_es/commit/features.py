"""How a format grows without a new number: a manifest lists the features that its readers and its writers must know.

A writer drops the manifest's keys that it does not know, and then sweeps away the files that they named. So whatever
adds a key, a kind of file or a duty for writers gets a name here, and an older version refuses in place of harming it.
"""

import msgspec

from cluspr_es.errors import UsageError

KEYWORDS_ONLY = "keywords-only"  # a reader must not take a word's absence from the postings for its absence
OPEN_STATISTICS = "open-statistics"
VECTORS = "vectors"
ERASURES = "erasures"
ORIGINALS = "originals"
MAPPING = "mapping"  # vector fields too
TEAM = "team"
KNOWN = frozenset([KEYWORDS_ONLY, OPEN_STATISTICS, VECTORS, ERASURES, ORIGINALS, MAPPING, TEAM])


class Requirements(msgspec.Struct, frozen=True):
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()  # besides those


def require(features: tuple[str, ...], doing: str) -> None:
    if unknown := sorted(set(features) - KNOWN):
        lacking = ", ".join(unknown)
        raise UsageError(f"{doing} this collection needs {lacking}, which this version lacks. Upgrade cluspr-es.")
