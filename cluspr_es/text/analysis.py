"""Text to words (folded, as written) and terms (stemmed, as indexed).

Text is first cut into chunks at ASCII punctuation and space. Only a chunk with other characters in it needs
the Unicode rules, and callers analyse each distinct chunk once. One letter keeps a `++` or `#` after it, as in C++.

A word's term is the stem of its folded form, so that it can be typed without accents. But a stemmer needs the accents
to know an ending, so a word is also stemmed as written and then folded. Where that gives another term, it has both:

    informação    informaca  inform
    informações   informaco  inform      found by informação
    informacao    informaca              finds informação
"""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import Stemmer

from cluspr_es.errors import UsageError
from cluspr_es.kernels.chunking import chunked
from cluspr_es.text.stopwords import stop_words

STEMMED = "ar ca cs da de el en es et eu fa fi fr ga hi hu hy id it lt ne nl no pl pt ro ru sr sv ta tr yi".split()
UNSTEMMED = "bg he ja ko th uk vi zh none".split()

# Scripts written without spaces: each character is a word, and each neighbouring pair is a term as well.
_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]&&[\p{L}\p{Nl}]]"
_INVISIBLE = r"\u00ad\u200c\u200d\u2060\ufeff\ufe00-\ufe0f\u0640"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_SIGNED = r"[A-Za-z](?:\+\+(?![A-Za-z+])|#(?![A-Za-z0-9#]))"
_WORD = rf"(?V1)({_UNSPACED}\p{{M}}*)|{_SIGNED}|{_LETTER}[{_LETTER}\p{{M}}{_INVISIBLE}]*"
_ACCENT = rf"(?<=[\p{{Latin}}\p{{Greek}}\p{{Arabic}}\p{{Hebrew}}е])\p{{M}}+|[{_INVISIBLE}]"
# Normalising a run of marks takes the square of its length. No script needs more than 30 (Unicode's stream-safe limit).
_MARK = rf"[\p{{M}}\uff9e\uff9f{_INVISIBLE}]"
_SURPLUS_MARKS = rf"({_MARK}{{30}}){_MARK}+"
_WORDLY = r"[\p{WB=ALetter}\p{WB=Hebrew_Letter}]"
_STANDARD_TOKEN = (
    rf"(?V1)[\p{{Han}}\p{{Hiragana}}]|(?:[\w--[\p{{Han}}\p{{Hiragana}}]]"
    rf"|(?<={_WORDLY})[.:'’·](?={_WORDLY})|(?<=\d)[.,;'’](?=\d))+"
)
_UNUSUAL = re.compile(rb"[\x80-\xff+][^ ]*")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_JOINT = r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L}{4})(?=\d)|(?<=\d)(?=\p{L}{4})"
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"})
_LETTERS |= str.maketrans({"ی": "ي", "ک": "ك"})  # Persian is typed with either pair


@cache
def _pattern(source: str) -> Any:
    import regex  # slow to import, and ASCII text never needs it

    return regex.compile(source)


def _decomposed(text: str) -> str:
    """In lower case, with every width and ligature spelt out, and accents apart from their letters."""
    if len(text) > 30:
        text = _pattern(_SURPLUS_MARKS).sub(r"\1", text)
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


def plain_digits(text: str) -> str:
    """With the digits of every script as 0 to 9."""
    return text if text.isascii() else _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)


def fold(text: str) -> str:
    """Drop the differences of case, width, ligature, accent and digits. Marks that are letters, as in Hindi, stay."""
    if text.isascii():
        return text.lower()
    bare = _pattern(_ACCENT).sub("", _decomposed(text)).translate(_LETTERS)
    return plain_digits(unicodedata.normalize("NFC", bare))


@lru_cache(maxsize=20_000)
def chunk_words(chunk: bytes) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words of a chunk; and for each, its pair with the next if they are characters of an unspaced run, or ""."""
    if chunk.isalnum():
        return (chunk.decode(),), ("",)
    found = list(_pattern(_WORD).finditer(fold(chunk.decode())))
    pairs = [a[0] + b[0] if a[1] and b[1] and a.end() == b.start() else "" for a, b in pairwise(found)]
    return tuple(match[0] for match in found), (*pairs, "") if found else ()


def _accented_words(chunk: bytes) -> list[str]:
    """The words of a chunk in lower case, but with their accents."""
    visible = _pattern(f"[{_INVISIBLE}]").sub("", _decomposed(chunk.decode()))
    return [match[0] for match in _pattern(_WORD).finditer(unicodedata.normalize("NFC", visible))]


def _chunks(text: str) -> list[bytes]:
    return chunked(text.encode(errors="replace")).split()


def _unusual(data: bytes) -> Iterator[tuple[int, int]]:
    """The places of the chunks that may not be one word as they stand."""
    for found in _UNUSUAL.finditer(data):
        yield data.rfind(32, 0, found.start()) + 1, found.end()


def words(text: str) -> list[str]:
    """The folded words of a text in order: what phrases, wildcards and filters are compared with."""
    data = chunked(text.encode(errors="replace"))
    if text.isascii() and b"+" not in data:
        return data.decode().split()
    found, done = list[str](), 0
    for start, end in _unusual(data):
        found += [*data[done:start].decode().split(), *chunk_words(data[start:end])[0]]
        done = end
    return found + data[done:].decode().split()


def pairs(text: str) -> list[str]:
    if text.isascii():
        return []
    data = chunked(text.encode(errors="replace"))
    return [pair for start, end in _unusual(data) for pair in chunk_words(data[start:end])[1] if pair]


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_pattern(f"(?V1){_UNSPACED}").match(word))


def compounds(name: str) -> list[str]:
    """The words of a file's name that are several written as one, each taken apart: `Travel Policy`."""
    apart = (_pattern(_JOINT).sub(" ", word) for word in re.findall(r"[^\W_]+", name))
    return [each for each in apart if " " in each]


def spans(text: str) -> Iterator[tuple[int, int, str]]:
    """Each word's place in the text as written, with its folded form."""
    for match in _pattern(_WORD).finditer(text):
        yield match.start(), match.end(), fold(match[0])


def standard_tokens(text: str) -> list[str]:
    """As Elasticsearch's standard analyzer has them: cut at Unicode's word boundaries, in lower case."""
    return [token for token in _pattern(_STANDARD_TOKEN).findall(text.lower()) if token.strip("_")]


def ending(term: str, word: str) -> str:
    """What makes a word of its term: a minus for each character to take off, then those to add.

    A language has few, so a short number tells which spelling of a term stands at a position.

        leas  leases  es          happi  happy  -y          rent  rent  (empty)
    """
    if word.startswith(term):
        return word[len(term) :]
    shared = next((at for at, (a, b) in enumerate(zip(term, word, strict=False)) if a != b), len(word))
    return "-" * (len(term) - shared) + word[shared:]


class Word(NamedTuple):
    folded: str
    terms: tuple[str, ...]  # the stem of the folded word; then the folded stem of the accented one, if that differs


class _Stems(dict[str, str]):
    def __init__(self, stems: Callable[[list[str]], list[str]]) -> None:
        self._stems = stems

    def __missing__(self, word: str) -> str:
        if len(self) > 100_000:
            self.clear()
        term = self[word] = self._stems([word])[0]
        return term


class Analyzer:
    """The stemmer and stop words of one language. Safe to share between threads."""

    def __init__(self, language: str = "en", stop: str | None = None) -> None:
        """`stop` is a collection's own list, with spaces between; by default, the one for a new collection."""
        self.language = language
        self._stemmer = None
        self._lock = threading.Lock()
        if language not in UNSTEMMED:
            if language not in STEMMED:
                raise UsageError(f"Unknown language {language!r}. Use one of: {', '.join(STEMMED + UNSTEMMED)}.")
            self._stemmer = Stemmer.Stemmer(language, 0)
        self.stem = _Stems(self.stems).__getitem__  # for running text, where the same words come again and again
        listed = [word for word in map(fold, stop_words(language)) if " " not in word] if stop is None else stop.split()
        self.stop_words = frozenset(listed)
        self.reads_accents = self._stemmer is not None and language != "en"  # English endings have none
        self.chunk = lru_cache(20_000)(self._chunk)

    def stems(self, folded: list[str]) -> list[str]:
        if self._stemmer is None:
            return folded
        with self._lock:
            stems: list[str] = self._stemmer.stemWords(folded)
        return stems

    def _chunk(self, chunk: bytes) -> tuple[Word, ...]:
        folded = list(chunk_words(chunk)[0])
        first = second = self.stems(folded)
        if self.reads_accents and not chunk.isascii() and len(accented := _accented_words(chunk)) == len(folded):
            second = [fold(stem) for stem in self.stems(accented)]
        found = zip(folded, first, second, strict=True)
        return tuple(
            Word(word, (one,) if other in (one, fold(one), "") else (one, other)) for word, one, other in found
        )

    def read(self, text: str) -> list[Word]:
        """The words of a text in order, each with its terms."""
        if self.reads_accents and not text.isascii():
            return [word for chunk in _chunks(text) for word in self.chunk(chunk)]
        return [Word(word, (self.stem(word),)) for word in words(text)]

    def terms(self, text: str) -> list[str]:
        """Everything that the index counts for a text."""
        if self.reads_accents and not text.isascii():
            return [term for word in self.read(text) for term in word.terms] + self.stems(pairs(text))
        return [*map(self.stem, words(text) + pairs(text))]

    def is_content(self, word: str) -> bool:
        """Whether a folded word can stand for a subject: no stop word, number, code or scrap."""
        if word in self.stop_words:
            return False
        if word.isascii():
            return 3 <= len(word) <= 24 and word.isalpha()
        return 2 <= len(word) <= 24 and not any(character.isdigit() for character in word)
