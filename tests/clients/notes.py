"""What each client's script stores, and where it finds the service."""

import os
import zlib

URL, TOKEN, INDEX = (os.environ[f"SERVICE_{name}"] for name in ("URL", "TOKEN", "INDEX"))
NOTES = [
    ("Pancakes and eggs for breakfast", "diary"),
    ("Tomorrow will be cloudy with rain", "news"),
    ("Robbers broke into the city bank", "news"),
    ("The bank raised its rates", "letter"),
]


def embed(text):
    """Texts that share words point the same way."""
    vector = [0.01] * 48
    for word in text.lower().split():
        vector[zlib.crc32(word.encode()) % 48] += 1
    return vector
