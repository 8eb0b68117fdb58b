"""The one place that decides which words of running text count. It looks at no collection.

Stop words are left out of `Words` that have other words, unless their capitals show that they are meant. `Words` that
have nothing else are sought as they are, unless they merely stood beside something else, as in `the "written notice"`.
No other kind of clause loses a word. A long number, alone or among words, is also sought in other groupings.
"""

from dataclasses import replace

from cluspr_es.query.codes import as_code, codes_in
from cluspr_es.query.tree import (
    MAX_DEPTH,
    NOTHING,
    AnyWord,
    Bool,
    Code,
    Fuzzy,
    Near,
    Query,
    Side,
    Text,
    Words,
    any_of,
    check_text,
    too_deep,
)
from cluspr_es.text.analysis import Analyzer, Word, pairs, words


def rewrite(query: Query, analyzer: Analyzer) -> Query:
    """The same query with no `Words` in it."""
    return _rewritten(query, analyzer, 0) or NOTHING


def _rewritten(query: Query, analyzer: Analyzer, depth: int) -> Query | None:
    """None for a clause that is left out."""
    if depth > 4 * MAX_DEPTH:  # one level of the syntax may take several of the tree
        raise too_deep()
    if isinstance(query, Words):
        return _words(query, analyzer)
    if isinstance(query, Near):
        return replace(query, sides=tuple(tuple(map(_coded, side)) for side in query.sides))
    if not isinstance(query, Bool):
        return _coded(query) if isinstance(query, Text) else query
    roles = query.must, query.should, query.must_not, query.filter
    must, should, must_not, narrowing = (
        tuple(kept for clause in clauses if (kept := _rewritten(clause, analyzer, depth + 1))) for clauses in roles
    )
    if any(roles) and not (must or should or must_not or narrowing):
        return None
    minimum = query.minimum if len(should) == len(query.should) else min(query.minimum, len(should))
    return Bool(must, should, must_not, narrowing, minimum)


def _coded(query: Side) -> Side:
    groups = isinstance(query, Text) and not query.slop and as_code(query.text)
    return Code(groups, query.field) if groups else query


def _words(query: Words, analyzer: Analyzer) -> Query | None:
    check_text(query.text)
    found = analyzer.read(query.text)
    several_needed = query.minimum.of(len(found)) > 1
    meant, stop = _meant(query.text, several_needed), analyzer.stop_words
    content = [word for word in found if word.folded not in stop or word.folded in meant]
    if not content and query.beside_others:
        return None
    sought = content or found
    needed = max(query.minimum.of(len(sought)), 1)
    if query.edits == 0 and needed == 1:
        paired = [Word(pair, (analyzer.stem(pair),)) for pair in pairs(query.text) if pair not in stop or not content]
        codes = codes_in(query.text)
        plain = [word for word in (*sought, *paired) if (word.folded,) not in codes]
        return any_of(
            *([AnyWord(tuple(plain), query.field)] if plain or not codes else []),
            *(Code(groups, query.field) for groups in codes),
        )
    return Bool(should=tuple(_near(word, query) for word in sought), minimum=needed)


def _meant(text: str, required: bool) -> set[str]:
    """IT and WHO are no stop words, unless all is in capitals. Where words are required, neither are May and Will."""
    if text.islower() or (text.isupper() and not required):
        return set()
    typed = text.split()
    if required:
        return set(words(" ".join(each for each in typed if not each.islower())))
    return {each.lower() for each in typed if len(each) > 1 and each.isupper()}


def _near(word: Word, query: Words) -> Query:
    length = len(word.folded)
    edits = (length > 2) + (length > 5) if query.edits is None else query.edits
    itself = AnyWord((word,), query.field)
    return any_of(itself, Fuzzy(word.folded, query.field, edits)) if edits else itself
