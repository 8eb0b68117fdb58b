"""S-ClusPr's estimates on the keyword indexes that the paper's authors published.

Run `python -m cluspr_es.evaluation.author_indexes FOLDER`, where the folder holds their `.idx` files.
"""

import sys
from pathlib import Path

from scipy.sparse import csr_array

from cluspr_es.clustering.centres import candidates, separation, trim


def read_index(file: Path) -> csr_array:
    """Tokens × documents. A line is a token, then pairs of document and frequency, all joined by `|.|`."""
    documents: dict[str, int] = {}
    frequencies: list[float] = []
    columns: list[int] = []
    starts = [0]
    for line in file.read_text("utf-8", "replace").split("\n"):
        if fields := line.split("|.|")[1:]:
            columns += [documents.setdefault(name, len(documents)) for name in fields[::2]]
            frequencies += map(float, fields[1::2])
            starts.append(len(columns))
    return csr_array((frequencies, columns, starts))


def estimates(folder: Path) -> dict[str, tuple[float, int]]:
    """For each index in the folder, the trace of Q and the number of candidate centres."""
    found = {}
    for file in sorted(folder.glob("*.idx")):
        by_token = read_index(file)
        trimmed = by_token[trim(by_token)]
        found[file.stem] = float(separation(trimmed).sum()), len(list(candidates(trimmed)))
    return found


if __name__ == "__main__":
    if len(sys.argv) != 2 or not (results := estimates(Path(sys.argv[1]))):
        sys.exit(__doc__)
    for name, (trace, count) in results.items():
        print(f"{name}: trace Q {trace:.1f}, {count} candidates")
