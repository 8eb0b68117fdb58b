"""What the sample collections in data/ hold. `python tests/format_sample.py` makes the current format's again."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from cluspr_es import Collection, Document
from cluspr_es.crypto.keyfile import KeyFile
from cluspr_es.crypto.keys import FORMAT
from cluspr_es.edge.keyring import save

DATA = Path(__file__).parent / "data"
SECRET = b"a public test key, not a secret!"

LOG = [
    Document(f"night-{night}", f"Lamp lit at dusk. {weather}", fields={"night": night})
    for night, weather in enumerate(["Fog came in from the sea.", "A gale broke the gate.", "Clear and still."] * 40)
]
NOTES = [
    Document("stores", "Two drums of oil and a crate of wicks came by boat.", "Delivery", {"paid": True}),
    Document("manual", "Trim the wick, then polish the lens. " * 1000 + "Last, lock the gate.", "Daily duties"),
    Document(
        "visit", "Die Fähre brachte Gäste im März.", fields={"date": "2024-03-09", "party": {"names": ["a", "b"]}}
    ),
    Document("mistake", "The gate was never broken."),
]
LIVE = [document for document in LOG + NOTES if document.id != "mistake"]
ORIGINAL = "Tide table\r\nHigh water at noon.\r\n".encode("utf-16")  # from format 2 on
FROM_FILE = Document(
    "tides.txt",
    "Tide table\r\nHigh water at noon.\r\n",
    "Tide table",
    {"modified": "2001-09-09T01:46:40+00:00", "path": "tides.txt", "type": "txt"},
)
BUOY = Document("buoy", "A buoy lies off the point.", fields={"bearing": [0.75, 1.0]})


def live(format):
    return LIVE + [BUOY, FROM_FILE] * (format > 1)


def make():
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        save(home / "public.key", KeyFile.wrap(SECRET, None))
        with Collection.open(
            "sample", home, home / "store.db", True, key_file=home / "public.key", model="none"
        ) as docs:
            docs.add_vector_field("bearing", 2)
            docs.add(LOG + NOTES + [BUOY])
            docs.add_user("keeper", "reader")
            (home / "tides.txt").write_bytes(ORIGINAL)
            os.utime(home / "tides.txt", (1e9, 1e9))
            docs.keep_originals()
            docs.index(home / "tides.txt")
            docs.cluster(max_topics=2)
            docs.compact()
            docs.delete(["mistake"])
        with closing(sqlite3.connect(home / "store.db")) as db:  # SQLite's own pages, smaller, for a smaller file
            db.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024; VACUUM; PRAGMA journal_mode = WAL")
        (folder := DATA / f"format-{FORMAT}").mkdir(exist_ok=True)
        for name in ("public.key", "store.db"):
            shutil.copyfile(home / name, folder / name)


if __name__ == "__main__":
    make()
