"""The text in a picture, read by Tesseract where that is installed. Pixels and text go through pipes, never a file."""

import io
import os
import shutil
import subprocess
from functools import cache

from PIL import Image, ImageOps, ImageSequence

from cluspr_es.sources.model import Content, Reading, ReadOptions, UnreadableError, reported
from cluspr_es.sources.workers import keep_alive

MAX_PIXELS = 120_000_000

_FORMATS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP")
_SECONDS = 240  # for a page
_LANGUAGES = dict(
    pair.split(":")
    for pair in (
        "ar:ara bg:bul ca:cat cs:ces da:dan de:deu el:ell es:spa et:est eu:eus fa:fas fi:fin fr:fra ga:gle he:heb "
        "hi:hin hu:hun hy:hye id:ind it:ita ja:jpn ko:kor lt:lit ne:nep nl:nld no:nor pl:pol pt:por ro:ron ru:rus "
        "sr:srp sv:swe ta:tam th:tha tr:tur uk:ukr vi:vie yi:yid zh:chi_sim"
    ).split()
)


@cache
def _installed() -> list[str]:
    """Tesseract's languages."""
    if not shutil.which("tesseract"):
        return []
    return subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True).stdout.splitlines()[1:]


def obstacle(options: ReadOptions) -> str | None:
    """Why no picture can be read, if none can."""
    if not options.ocr:
        return "it needs OCR, which --no-ocr turns off"
    if not _installed():
        return "it needs OCR; install Tesseract (on Debian, tesseract-ocr)"
    language = _LANGUAGES.get(options.language, "eng")
    return None if language in _installed() else f"it needs OCR; install Tesseract's language {language}"


def recognised(picture: Image.Image, options: ReadOptions) -> str:
    """It is sent as bare pixels: Tesseract takes anything that it does not know for a list of files to open."""
    keep_alive()
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture.convert("L").save(pixels := io.BytesIO(), "PPM")
    languages = [each for each in dict.fromkeys([_LANGUAGES.get(options.language), "eng"]) if each in _installed()]
    layout = "1" if "osd" in _installed() else "3"  # the first also turns a page upright
    command = ["tesseract", "stdin", "stdout", "-l", "+".join(filter(None, languages)), "--psm", layout]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # there is a worker for each core already
    try:
        done = subprocess.run(
            command, input=pixels.getvalue(), capture_output=True, env=environment, timeout=_SECONDS, check=True
        )
    except subprocess.SubprocessError:
        raise UnreadableError(f"Tesseract failed on it, or did not finish in {_SECONDS} seconds") from None
    return done.stdout.decode(errors="replace").strip()


def read_picture(data: bytes, how: Reading) -> Content:
    if why := obstacle(how.options):
        raise UnreadableError(f"a picture: {why}")
    content, texts = Content(""), []
    with Image.open(io.BytesIO(data), formats=_FORMATS) as file:
        for number, page in enumerate(ImageSequence.Iterator(file) if file.format == "TIFF" else [file], 1):
            with reported(content.problems, f"page {number}"):
                if page.width * page.height > MAX_PIXELS:
                    raise UnreadableError(f"too large: it has more than {MAX_PIXELS:,} pixels")
                texts.append(recognised(ImageOps.exif_transpose(page), how.options))
    if not texts:
        raise UnreadableError(content.problems[0].removeprefix("page 1: "))
    content.text = "\n\n".join(filter(None, texts))
    return content
