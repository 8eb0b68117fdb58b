"""How fast each format is read: python benchmarks/formats.py FOLDER

The files of one extension are read over and over in a single run, as a large folder of them would be. The time
covers reading only, on all cores, from a warm file cache, and includes starting the workers.
"""

import argparse
import os
import platform
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cluspr_es.sources import ReadOptions, SourceFile, read_files, walk


def repeated(files: list[SourceFile], seconds: float) -> Iterator[SourceFile]:
    """Whole rounds of `files`, until the time is up."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        yield from files


def measure(extension: str, files: list[SourceFile], seconds: float) -> str:
    stored = characters = documents = 0
    skipped = set()
    start = time.perf_counter()
    for batch in read_files(repeated(files, seconds), ReadOptions()):
        stored += batch.done
        documents += len(batch.documents)
        characters += sum(len(document.text) for document in batch.documents)
        skipped.update(one.path for one in batch.skipped)
    elapsed = time.perf_counter() - start
    mean = sum(file.size for file in files) / len(files)
    return (
        f"| {extension} | {len(files):,} | {mean / 1e3:,.1f} | {stored / 1e6 / elapsed:,.1f} "
        f"| {characters / 1e6 / elapsed:,.1f} | {documents / elapsed:,.0f} | {len(skipped)} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=5, help="for each format (default: 5)")
    arguments = parser.parse_args()
    by_extension = defaultdict(list)
    for file in walk(arguments.folder, "benchmark"):
        if isinstance(file, SourceFile):
            by_extension[Path(file.name).suffix.lower() or "none"].append(file)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Format | Files | Mean kB | MB/s | Million characters/s | Documents/s | Files with problems |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for extension, files in sorted(by_extension.items()):
        print(measure(extension, files, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
