"""Words too common to tell documents apart. They are indexed, but left out of ranked queries and of abstracts."""

ENGLISH = """
a about above after again against all also am among an and any are aren as at be because been before being below
between both but by can cannot could couldn d did didn do does doesn doing don down during each either else etc
few for from further had hadn has hasn have haven having he her here hers herself him himself his how however i if
in into is isn it its itself just ll m may me might more most much must my myself neither no nor not now of off on
once only onto or other others our ours ourselves out over own re s same shall she should shouldn since so some such
t than that the their theirs them themselves then there therefore these they this those though through thus to too
under until up upon ve very via was wasn we were weren what when where whether which while who whom whose why will
with within without would wouldn yet you your yours yourself yourselves
"""
_LISTED_AS = {"no": "nb"}


def stop_words(language: str) -> list[str]:
    """For a new collection, which then keeps its own copy."""
    if language == "en":
        return ENGLISH.split()
    from stop_words import safe_get_stop_words

    return list(safe_get_stop_words(_LISTED_AS.get(language, language)))
