"""Find text in a column, ignoring case, in a few milliseconds for a million rows.

Each distinct value is searched once. The values are laid out as one array per byte position, so
that a term is tested at an offset by whole-array comparisons, and not at all at the many offsets
where one of its bytes never occurs.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.kernel.target import Array

_WIDEST = 200
_SPARSE = 64  # once fewer than one value in this many still matches, follow only those
_BLOCK = 4096  # values transposed at a time, to stay in the processor's cache


class TextIndex:
    def __init__(self, column: pa.Array) -> None:
        self._codes: Array | None = None
        if pa.types.is_dictionary(column.type):
            # Missing rows point one past the values, where nothing ever matches.
            codes = column.indices.cast(pa.int64()).fill_null(len(column.dictionary)).to_numpy()
            if not np.array_equal(codes, np.arange(len(column.dictionary))):
                self._codes = codes
            column = column.dictionary
        values = pc.utf8_lower(column.cast(pa.large_string())).fill_null("")
        lengths = pc.binary_length(values).to_numpy()
        self._count = len(values)
        # A few long values must not widen the layout for all: Arrow searches those.
        width = min(int(np.quantile(lengths, 0.995)), _WIDEST) if self._count else 0
        self._long_at = np.flatnonzero(lengths > width)
        self._long = values.take(self._long_at)
        if len(self._long_at):
            values = pc.if_else(lengths > width, "", values)
        self._planes = _by_position(values, width)
        self._occurs = [np.flatnonzero(_present(plane)).tolist() for plane in self._planes]

    def rows_with(self, term: str) -> Array | None:
        """A mask of the rows that hold the term, or None if none does."""
        term = pc.utf8_lower(pa.scalar(term)).as_py()
        found = np.zeros(self._count + 1, bool)
        if len(self._long_at):
            found[self._long_at] = pc.match_substring(self._long, term).to_numpy(False)
        if "\0" not in term:  # the padding
            for offset in range(len(self._planes) - len(term.encode()) + 1):
                self._mark(found[:-1], term.encode(), offset)
        if not found.any():
            return None
        return found[:-1] if self._codes is None else found.take(self._codes)

    def _mark(self, found: Array, term: bytes, offset: int) -> None:
        places = list(enumerate(term, offset))
        if any(byte not in self._occurs[place] for place, byte in places):
            return
        # The most varied positions rule out the most values, and constant ones rule out none.
        places.sort(key=lambda place: len(self._occurs[place[0]]))
        tests = [(self._planes[k], byte) for k, byte in places if len(self._occurs[k]) > 1]
        alive = np.ones(self._count, bool)
        while tests and np.count_nonzero(alive) * _SPARSE > self._count:
            plane, byte = tests.pop()
            alive &= plane == byte
        if not tests:
            found |= alive
            return
        rows = np.flatnonzero(alive)
        for plane, byte in tests:
            rows = rows[plane[rows] == byte]
        found[rows] = True


def _by_position(values: pa.Array, width: int) -> Array:
    planes = np.empty((width, len(values)), np.uint8)
    if planes.size:
        padded = pc.ascii_rpad(values, width, "\0")  # counts bytes, whatever the script
        matrix = np.frombuffer(padded.buffers()[2], np.uint8, planes.size).reshape(-1, width)
        for start in range(0, len(values), _BLOCK):
            planes[:, start : start + _BLOCK] = matrix[start : start + _BLOCK].T
    return planes


def _present(plane: Array) -> Array:
    """Which of the 256 bytes occur."""
    low, high = plane.min(), plane.max()
    return np.arange(256) == low if low == high else np.bincount(plane, minlength=256) > 0
