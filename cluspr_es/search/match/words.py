"""Matching words: any of some, or several side by side."""

import re

from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import union, union_among, without
from cluspr_es.search.match.checks import Inputs, Match, Sought, Test, occurs
from cluspr_es.search.match.columns import narrow
from cluspr_es.segment import records
from cluspr_es.text.analysis import Analyzer, Word, spaced


def any_word(inputs: Inputs, sought: tuple[Word, ...], name: str | None) -> Match:
    snapshot, complete = inputs.snapshot, not inputs.snapshot.settings.policy.keywords_only
    lists = [inputs.fetched[term] for term in {word.terms[0] for word in sought}]
    docs = union_among(snapshot, [postings.within(name) for postings in lists], inputs.scope)
    in_text = name == "text" and complete  # where a term must be if the title and fields lack it
    if name is None or (in_text and not any(len(postings.headed) for postings in lists)):
        return Match.exactly(docs)
    terms = {term for word in sought for term in word.terms}
    parts = Sought([union(snapshot, [postings.parts for postings in lists])] if complete else [])
    unheaded = (without(union_among(snapshot, [each], inputs.scope), each.headed) for each in lists)
    sure = union(snapshot, list(unheaded)) if in_text else NONE
    check = occurs(lambda text: not terms.isdisjoint(snapshot.analyzer.terms(text)), name, parts)
    return Match(narrow(snapshot, name, [docs]), sure, check)


def in_a_row(inputs: Inputs, test: Test, terms: list[str], name: str | None, as_written: bool) -> Match:
    """Documents that have all these lists' terms, and pass a test of their order."""
    snapshot = inputs.snapshot
    lists = [inputs.fetched[term] for term in dict.fromkeys(terms)]
    parts = [] if snapshot.settings.policy.keywords_only else [each.parts for each in lists]
    same_endings = as_written or not snapshot.analyzer.reads_accents  # else a word may match by its second term
    sought = Sought(parts, len(terms), frozenset(map(records.ending, terms[:-1])) if same_endings else None)
    scope = [] if inputs.scope is None else [inputs.scope]
    return Match(
        narrow(snapshot, name, [each.within(name) for each in lists] + scope), NONE, occurs(test, name, sought)
    )


def written_so(folded: list[str], prefix: bool = False) -> Test:
    """The pattern starts with a letter, which is found much faster than a space."""
    first, *others = map(re.escape, folded)
    search = re.compile((" +".join([f"{first}(?<= {first})", *others]) + ("" if prefix else " ")).encode()).search
    return lambda text: search(spaced(text))


def inflected_so(analyzer: Analyzer, sought: list[Word]) -> Test:
    wanted = [set(word.terms) for word in sought]
    needle = f" {' '.join(word.terms[0] for word in sought)} "

    def test(text: str) -> bool:
        if not analyzer.reads_accents:
            return needle in f" {' '.join(map(analyzer.stem, spaced(text).decode().split()))} "
        found = analyzer.read(text)
        starts = [at for at in range(len(found) - len(wanted) + 1) if not wanted[0].isdisjoint(found[at].terms)]
        return any(all(not terms.isdisjoint(found[at + n].terms) for n, terms in enumerate(wanted)) for at in starts)

    return test


def any_written(choices: list[str]) -> Test:
    encoded = {choice.encode() for choice in choices}
    return lambda text: not encoded.isdisjoint(spaced(text).split())
