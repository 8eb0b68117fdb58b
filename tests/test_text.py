"""The fast counting of terms against the plain analysis of one text at a time."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.vocabulary import Vocabulary

WORDS = st.sampled_from(
    ["abcdefgh", "abcdefghi", "abcdefghijklmnop", "abcdefghijklmnopq", "abcdefghijklmnopr", "東京都"]
)
TEXTS = st.lists(st.lists(WORDS | st.text(max_size=12), max_size=12).map(" ".join), max_size=6)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(TEXTS, max_size=3))
def test_counts_equal_those_of_the_analyser(batches):
    analyzer = Analyzer()
    vocabulary = Vocabulary(analyzer)
    for texts in batches:
        for text, row in zip(texts, vocabulary.count(texts).toarray(), strict=True):
            counted = {term: count for term, count in zip(vocabulary.columns, row, strict=True) if count}
            assert counted == Counter(analyzer.terms(text))


def test_words_that_share_a_slot_are_never_confused():
    text = " ".join(f"longword{number}" for number in range(150_000))
    vocabulary = Vocabulary(Analyzer("none"))
    vocabulary.count([text])
    assert vocabulary.count([text]).toarray().tolist() == [[1] * 150_000]


def test_a_term_is_shown_in_its_commonest_spelling():
    vocabulary = Vocabulary(Analyzer())
    vocabulary.count(["elect elections Elections", "elections"])
    assert vocabulary.spellings() == ["elections"]
