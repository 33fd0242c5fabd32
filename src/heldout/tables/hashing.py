"""Quick 64-bit hashes of rows and texts. Stored documents hold them, so they never change."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.support.arrays import Array

_CELLS_PER_BLOCK = 100_000


def text_bytes(texts: pa.Array) -> bytes:
    """All the texts end to end. Searching these is far quicker than a regex pass over the rows."""
    whole = pa.ListArray.from_arrays([0, len(texts)], texts)
    return bytes(pc.binary_join(whole, "")[0].as_buffer())


def plain_bits(matrix: Array) -> Array:
    """Floats as integers that are equal where the numbers are: 0 is −0, and NaN is NaN."""
    values = np.add(matrix, 0.0, dtype=float, order="C")
    values[np.isnan(values)] = np.nan
    return values.view(np.uint64)


def row_hashes(matrix: Array) -> Array:
    factors = _factors(matrix.shape[1])
    hashes = np.empty(len(matrix), np.uint64)
    step = _CELLS_PER_BLOCK // matrix.shape[1] + 1
    for at in range(0, len(matrix), step):
        bits = plain_bits(matrix[at : at + step])
        bits ^= bits >> 32  # whole numbers differ only in their high bits
        hashes[at : at + step] = bits @ factors
    return hashes


def text_hashes(texts: pa.Array) -> Array:
    """For texts that are not empty."""
    lengths = pc.binary_length(texts).to_numpy()
    factors = _factors(int(lengths.max(initial=0)))
    hashes = np.empty(len(texts), np.uint64)
    step = _CELLS_PER_BLOCK // 16
    for at in range(0, len(texts), step):
        letters = np.frombuffer(text_bytes(texts.slice(at, step)), np.uint8)
        sizes = lengths[at : at + step]
        starts = sizes.cumsum() - sizes
        places = np.arange(len(letters)) - np.repeat(starts, sizes)
        hashes[at : at + step] = np.add.reduceat(factors[places] * letters, starts)
    return hashes


def count_distinct(parts: Sequence[Array]) -> int:
    hashes = np.concatenate(parts)
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] != hashes[:-1])) + bool(len(hashes))


def _factors(count: int) -> Array:
    """Odd numbers from the SplitMix64 sequence."""
    state = np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return np.asarray(state ^ (state >> 31) | 1)
