"""Write a corpus several times over. In each copy the rare words are new ones, so that the vocabulary grows too."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from msgspec.json import encode
from peers import records

RARE = 3  # occurrences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("times", type=int)
    options = parser.parse_args()
    counts = Counter(word for record in records(options.corpus) for word in record.text.split())
    rare = {word for word, count in counts.items() if count <= RARE and word[-1].isalnum()}
    templates = [
        (record.id, " ".join([f"{word}\0" if word in rare else word for word in record.text.split()]))
        for record in records(options.corpus)
    ]
    for copy in range(options.times):
        suffix = f"x{copy}" if copy else ""
        lines = (encode({"_id": id + suffix, "text": text.replace("\0", suffix)}) + b"\n" for id, text in templates)
        sys.stdout.buffer.writelines(lines)


if __name__ == "__main__":
    main()
