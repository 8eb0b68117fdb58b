"""How many pages a file takes. An exact count would confirm a guessed corpus, or a guess compressed beside a secret.

1. A random number of bytes is added to the size. It is the sum of three draws, so that it has no sharp edge: moving
   a size by a word's few bytes then moves the odds of each count by so little that only very many tries could show it.
2. The count of pages is rounded up to six significant bits, as Padmé does, so that no number of tries gives the size.
3. Up to 1% more is added at random, so that a large file does not take the same count twice.

A small file grows by about two pages, and a large one by at most 4.2%.
"""

import secrets

from cluspr_es.crypto.keys import PAYLOAD

_DRAWS, _DRAW = 3, 4 * PAYLOAD // 3
_SIGNIFICANT_BITS = 6


def padded_pages(size: int) -> int:
    pages = -(-(size + sum(secrets.randbelow(_DRAW) for _ in range(_DRAWS))) // PAYLOAD)
    step = 1 << max(pages.bit_length() - _SIGNIFICANT_BITS, 0)
    return -(-pages // step) * step + secrets.randbelow(pages // 100 + 1)
