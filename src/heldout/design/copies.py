"""Find copies that their names hide: files with equal bytes, and rows with equal features."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from heldout.design.design import Level
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.support.paths import user_path
from heldout.support.progress import track
from heldout.support.threads import in_threads
from heldout.tables.hashing import plain_bits, row_hashes
from heldout.tables.labels import Labels
from heldout.tables.table import Table

_FILES_PER_BATCH = 256
_ROWS_PER_VALUE = 4
_MARGIN_OVER_CHANCE = 10
"""Features that go together make rows equal more often than independent ones would."""


def content_level(table: Table, column: str | None) -> Level:
    """The table has the column that `with_contents` adds."""
    if column is None:
        return Level("content", None, note="Name the column of file paths with content.")
    table.ids(column)  # so that a bundle keeps the paths
    return Level("content", table.ids(_contents_of(column)), copies=True)


def _contents_of(column: str) -> str:
    return f"content of {column}"


def with_contents(table: Table, column: str | None, root: str | None) -> Table:
    """Read the files, and add a column that names each by the first path with the same bytes."""
    if column is None:
        if root:
            raise InputError("root is the folder of the files in content. Name that column too.")
        return table
    paths = table.ids(column)
    folder = user_path(root or ".")

    def digest(name: str) -> bytes:
        path = folder / name.replace("\\", "/")
        try:
            if path.is_file():
                with path.open("rb") as file:
                    return hashlib.file_digest(file, "sha256").digest()
            cause = "there is no such file"
        except OSError as error:
            cause = str(error.strerror)
        problem = f"{path} cannot be hashed: {cause}. Give the paths' folder with root (--root)."
        raise table.error(problem, column, paths.first_row(name))

    names = sorted(paths.names)
    batches = [names[at : at + _FILES_PER_BATCH] for at in range(0, len(names), _FILES_PER_BATCH)]
    hashed = in_threads(lambda batch: [digest(name) for name in batch], batches, 1_000 * len(names))
    first, leader = dict[bytes, str](), dict[str, str]()
    for digests, batch in zip(track(hashed, "Hashing", len(batches)), batches, strict=True):
        for name, sha256 in zip(batch, digests, strict=True):
            leader[name] = first.setdefault(sha256, name)
    return table.with_columns({_contents_of(column): paths.renamed(leader.__getitem__)})


def read_features(table: Table, keys: Sequence[str]) -> Array | None:
    named = [[key] if key in table or "*" not in key else table.match(key).values() for key in keys]
    names = [name for group in named for name in group]
    return table.matrix(names[0] if len(names) == 1 else names) if names else None


def feature_level(features: Array | None) -> Level:
    """Equal rows are named after the first of them."""
    if features is None:
        return Level("features", None, note="Name the feature columns with features.")
    _, groups, sizes = np.unique(row_hashes(features), return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(sizes[groups] > 1)
    bits = plain_bits(features[suspects])
    whole_rows = bits.view(f"V{bits.shape[1] * bits.itemsize}").ravel()
    _, first, exact = np.unique(whole_rows, return_index=True, return_inverse=True)
    if _equal_by_chance(features, np.bincount(exact)):
        return Level("features", None, note="These features take so few values that rows repeat.")
    codes = np.full(len(features), -1)
    codes[suspects] = exact
    note = "Equal features may be one record entered twice, or may be equal by chance."
    labels = Labels(codes, pa.array([f"row {row + 1}" for row in suspects[first]], pa.string()))
    return Level("features", labels, protected=False, copies=True, note=note)


def _equal_by_chance(features: Array, set_sizes: Array) -> bool:
    """Whether the features' few values explain sets of equal rows of these sizes."""
    equal_pairs = (set_sizes * (set_sizes - 1) / 2).sum()
    if not equal_pairs:
        return False
    rows = len(features)
    all_pairs = expected_pairs = rows * (rows - 1) / 2
    possible_rows = 1
    for column in features.T:
        counts = np.unique(column, return_counts=True)[1]
        possible_rows *= len(counts)
        # The chance that two unequal rows agree in this column
        expected_pairs *= ((counts * (counts - 1) / 2).sum() - equal_pairs) / all_pairs
        if (
            _ROWS_PER_VALUE * possible_rows > rows
            and equal_pairs > _MARGIN_OVER_CHANCE * expected_pairs
        ):
            return False
    return True
