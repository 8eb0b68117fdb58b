"""A query tree in the query syntax again, near enough for people to recognise its clauses."""

from itertools import chain

from cluspr_es.query import tree
from cluspr_es.query.tree import PERHAPS, Bool, Query


def spelt(query: Query) -> str:
    if isinstance(query, Bool):
        return _group(query)
    text = _leaf(query)
    if query.field and " " in text and isinstance(query, tree.Near | tree.Words | tree.AnyWord):
        text = f"({text})"
    return f"{query.field}:{text}" if query.field else text


def _group(query: Bool) -> str:
    parts = [spelt(clause) for clause in query.must + query.filter]
    if query.minimum and query.should:
        alternatives = " OR ".join(map(spelt, query.should))
        parts.append(f"({alternatives})" if len(query.should) > 1 else alternatives)
    parts += [f"NOT {spelt(clause)}" for clause in query.must_not]
    return f"({' AND '.join(parts)})" if len(parts) > 1 else parts[0] if parts else "*"


def _leaf(query: tree.Leaf) -> str:
    match query:
        case tree.Words():
            return query.text
        case tree.AnyWord():
            return " ".join(word.folded for word in query.words)
        case tree.Text():
            return query.text if query.stemmed else _quoted(query.text, query.slop)
        case tree.Wildcard():
            text = " ".join(query.patterns).replace(PERHAPS, "?")
            return _quoted(text, query.slop) if " " in text else text
        case tree.Fuzzy():
            return f"{query.text}~{'' if query.distance is None else query.distance}"
        case tree.Code():
            return "-".join(query.groups)
        case tree.Near():
            sides = [spelt(tree.any_of(*side)) for side in query.sides]
            operators = [f"NEAR/{distance}" for distance in query.distances]
            return " ".join([sides[0], *chain.from_iterable(zip(operators, sides[1:], strict=True))])
        case tree.Value():
            return _quoted(query.value) if query.quoted else query.value
        case tree.Exact():
            return ", ".join(query.values) + "*" * query.prefix
        case tree.Pattern():
            return query.pattern
        case tree.Range():
            ends = f"{query.low or '*'} TO {query.high or '*'}"
            return f"{'[' if query.include_low else '{'}{ends}{']' if query.include_high else '}'}"


def _quoted(text: str, slop: int = 0) -> str:
    return f'"{text}"' + (f"~{slop}" if slop else "")
