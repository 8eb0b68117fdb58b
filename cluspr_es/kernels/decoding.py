"""From a term's stored numbers to its documents and its positions."""

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Flags = cython.typedef(cython.const[cython.uchar][::1])
Ints = cython.typedef(cython.int[::1])
Given = cython.typedef(cython.const[cython.int][::1])
Value = cython.fused_type(cython.uchar, cython.int)  # twice a count, plus one if the title or a field has the term

_DELETED = cython.declare(cython.uchar, 1)
_LONG = cython.declare(cython.uchar, 2)  # a part of a document that has several
_LATER = cython.declare(cython.uchar, 4)  # and not the first


def running_sum(planes: cython.const[cython.uchar][:, ::1], first: cython.int) -> np.ndarray:
    """From `first` on, of numbers given as a row of bytes for each of their planes, the lowest first."""
    found = np.empty(planes.shape[1], np.int32)
    sums: Ints = found
    for at in range(len(sums)):
        for plane in range(planes.shape[0]):
            first += planes[plane, at] << (8 * plane)
        sums[at] = first
    return found


def by_document(
    parts: Given, values: cython.const[Value][::1], kinds: Flags, base: cython.int
) -> tuple[np.ndarray, ...]:
    """A list of parts as one of live documents, numbered from `base`. `kinds` has each part's flags.

    Gives the documents, their counts, the parts of long documents, and the documents whose title or fields count.
    """
    columns = np.empty((4, len(parts)), np.int32)
    docs: Ints = columns[0]
    counts: Ints = columns[1]
    long: Ints = columns[2]
    headed: Ints = columns[3]
    doc_count: Index = 0
    long_count: Index = 0
    headed_count: Index = 0
    for at in range(len(parts)):
        doc = parts[at]
        kind = kinds[doc]
        if kind & _DELETED:
            continue
        if kind:
            long[long_count] = doc + base
            long_count += 1
            earlier = parts[at - 1] if at else -1
            while doc > earlier and kinds[doc] & _LATER:
                doc -= 1
            if doc == earlier:  # the part before is of the same document
                counts[doc_count - 1] += values[at] >> 1
                continue
        docs[doc_count], counts[doc_count] = doc + base, values[at] >> 1
        doc_count += 1
        if values[at] & 1:
            headed[headed_count] = doc + base
            headed_count += 1
    kept = columns[2, :long_count].copy(), columns[3, :headed_count].copy()
    return columns[0, :doc_count], columns[1, :doc_count], *kept


def kinds_of_parts(is_head: Flags, is_alive: Flags) -> np.ndarray:
    """For `by_document`. A document's parts follow its head, and only that says whether it is alive."""
    found = np.empty(len(is_head), np.uint8)
    kinds: cython.uchar[::1] = found
    deleted: cython.uchar = 0
    for part in range(len(kinds)):
        if is_head[part]:
            deleted = 0 if is_alive[part] else _DELETED
            kinds[part] = deleted
        else:
            kinds[part - 1] |= _LONG
            kinds[part] = deleted | _LONG | _LATER
    return found


def wanted_positions(
    parts: Given, values: cython.const[Value][::1], steps: Given, is_wanted: Flags, part_starts: Given
) -> np.ndarray:
    """Of a list's occurrences, where the wanted ones stand. A step is from the one before, or from its part's start."""
    found = np.full(len(steps), -1, np.int32)
    positions: Ints = found
    first: Index = 0
    for at in range(len(parts)):  # each part's start is left at its first occurrence, which spares an inner loop
        positions[first] = part_starts[parts[at]]
        first += values[at] >> 1
    kept: Index = 0
    position: cython.int = 0
    for at in range(len(steps)):
        position = max(position, positions[at]) + steps[at]
        if is_wanted[at]:
            positions[kept] = position
            kept += 1
    return found[:kept]


def wanted_values(values: cython.const[Value][::1], is_wanted: Flags) -> np.ndarray:
    """A list's values, counting only its wanted occurrences."""
    found = np.empty(len(values), np.int32)
    kept: Ints = found
    occurrence: Index = 0
    for at in range(len(values)):
        count: cython.int = 0
        for _ in range(values[at] >> 1):
            count += is_wanted[occurrence]
            occurrence += 1
        kept[at] = 2 * count + (values[at] & 1)
    return found
