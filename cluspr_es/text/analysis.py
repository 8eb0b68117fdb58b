"""Text to words (folded, as written) and terms (stemmed, as indexed).

Text is first cut into chunks at ASCII punctuation and space, in C. Only a chunk with other characters in it needs
the Unicode rules, and callers analyse each distinct chunk once.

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
from itertools import islice, pairwise
from typing import Any, NamedTuple

import Stemmer

from cluspr_es.errors import UsageError
from cluspr_es.text.stopwords import stop_words

STEMMED = "ar ca cs da de el en es et eu fa fi fr ga hi hu hy id it lt ne nl no pl pt ro ru sr sv ta tr yi".split()
UNSTEMMED = "bg he ja ko th uk vi zh none".split()
CHUNK_TABLE = bytes(b if b > 127 else ord(chr(b).lower()) if chr(b).isalnum() else 32 for b in range(256))

# Scripts written without spaces: each character is a word, and each neighbouring pair is a term as well.
_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]&&[\p{L}\p{Nl}]]"
_INVISIBLE = r"\u00ad\u200c\u200d\u2060\ufeff\ufe00-\ufe0f\u0640"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = rf"(?V1)({_UNSPACED}\p{{M}}*)|{_LETTER}[{_LETTER}\p{{M}}{_INVISIBLE}]*"
_ACCENT = rf"(?<=[\p{{Latin}}\p{{Greek}}\p{{Arabic}}\p{{Hebrew}}е])\p{{M}}+|[{_INVISIBLE}]"
# Normalising a run of marks takes the square of its length. No script needs more than 30 (Unicode's stream-safe limit).
_MARK = rf"[\p{{M}}\uff9e\uff9f{_INVISIBLE}]"
_SURPLUS_MARKS = rf"({_MARK}{{30}}){_MARK}+"
_WORDLY = r"[\p{WB=ALetter}\p{WB=Hebrew_Letter}]"
_STANDARD_TOKEN = (
    rf"(?V1)[\p{{Han}}\p{{Hiragana}}]|(?:[\w--[\p{{Han}}\p{{Hiragana}}]]"
    rf"|(?<={_WORDLY})[.:'’·](?={_WORDLY})|(?<=\d)[.,;'’](?=\d))+"
)
_BEYOND_ASCII = re.compile(rb"[\x80-\xff][^ ]*")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"})


@cache
def _pattern(source: str) -> Any:
    import regex  # slow to import, and ASCII text never needs it

    return regex.compile(source)


def _decomposed(text: str) -> str:
    """In lower case, with every width and ligature spelt out, and accents apart from their letters."""
    if len(text) > 30:
        text = _pattern(_SURPLUS_MARKS).sub(r"\1", text)
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


def fold(text: str) -> str:
    """Drop the differences of case, width, ligature and accent. Marks that are letters, as in Hindi, stay."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _pattern(_ACCENT).sub("", _decomposed(text)).translate(_LETTERS))


@lru_cache(maxsize=20_000)
def chunk_words(chunk: bytes) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words of a chunk, and the pairs of neighbouring characters in its unspaced runs."""
    if chunk.isascii():
        return (chunk.decode(),), ()
    found = list(_pattern(_WORD).finditer(fold(chunk.decode())))
    pairs = (a[0] + b[0] for a, b in pairwise(found) if a[1] and b[1] and a.end() == b.start())
    return tuple(match[0] for match in found), tuple(pairs)


def _accented_words(chunk: bytes) -> list[str]:
    """The words of a chunk in lower case, but with their accents."""
    visible = _pattern(f"[{_INVISIBLE}]").sub("", _decomposed(chunk.decode()))
    return [match[0] for match in _pattern(_WORD).finditer(unicodedata.normalize("NFC", visible))]


def _chunks(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(CHUNK_TABLE).split()


def last_words(text: str, count: int) -> str:
    """The end of a text that holds at least so many words, with every long separator made one space."""
    worded = (chunk for chunk in reversed(_chunks(text)) if chunk_words(chunk)[0])
    return b" ".join([*islice(worded, count)][::-1]).decode()


def _unusual(data: bytes) -> Iterator[tuple[int, int]]:
    """The places of the chunks that are not ASCII."""
    for found in _BEYOND_ASCII.finditer(data):
        yield data.rfind(32, 0, found.start()) + 1, found.end()


def spaced(text: str) -> bytes:
    """The folded words of a text in order, with one space or more between them and at each end."""
    data = b" %b " % text.encode(errors="replace").translate(CHUNK_TABLE)
    if text.isascii():
        return data
    pieces, done = list[bytes](), 0
    for start, end in _unusual(data):
        pieces += data[done:start], " ".join(chunk_words(data[start:end])[0]).encode()
        done = end
    return b"".join([*pieces, data[done:]])


def words(text: str) -> list[str]:
    """What phrases, prefixes and filters are compared with."""
    return spaced(text).decode().split()


def pairs(text: str) -> list[str]:
    if text.isascii():
        return []
    data = text.encode(errors="replace").translate(CHUNK_TABLE)
    return [pair for start, end in _unusual(data) for pair in chunk_words(data[start:end])[1]]


def spans(text: str) -> Iterator[tuple[int, int, str]]:
    """Each word's place in the text as written, with its folded form."""
    for match in _pattern(_WORD).finditer(text):
        yield match.start(), match.end(), fold(match[0])


def standard_tokens(text: str) -> list[str]:
    """As Elasticsearch's standard analyzer has them: cut at Unicode's word boundaries, in lower case."""
    return [token for token in _pattern(_STANDARD_TOKEN).findall(text.lower()) if token.strip("_")]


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
        return tuple(Word(word, (one,) if other in (one, "") else (one, other)) for word, one, other in found)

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
