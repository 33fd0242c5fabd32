"""Read a design with the copy suffixes that the plugins in use declare."""

import attrs
import pyarrow as pa

from heldout.design import read
from heldout.design.design import Design
from heldout.design.names import without_suffixes
from heldout.design.options import DesignOptions, IdentityOptions
from heldout.kernel.registry import registry
from heldout.tables.table import Table


def with_identities(table: Table, options: IdentityOptions) -> Table:
    """The table with the columns that the `identities` template derives."""
    return read.with_identities(table, options, registry().all("augmentation"))


def read_design(table: Table, options: IdentityOptions, *, recurring: bool = False) -> Design:
    """Read which rows are units, folds, slices, training and test.

    Parameters:
        table: With any columns that `identities` derives.
        options: Those of an evaluation, a split or an audit.
        recurring: Let an id name several rows, although there is no fold or split.

    >>> table = read_table({"file": ["a.png", "a_rot90.png", "b.png"]})
    >>> read_design(table, Options(id="file")).units.names
    ['a.png', 'b.png']
    """
    chosen = DesignOptions.of(options)
    if not isinstance(options, DesignOptions):
        chosen = attrs.evolve(chosen, timestamp=getattr(options, "time", None))
    return read.read(table, chosen, registry().all("augmentation"), recurring)


def without_augmentation(stems: pa.Array) -> pa.Array:
    """Strip the endings that mark augmented copies.

    Parameters:
        stems: File names without their extensions.

    >>> without_augmentation(pa.array(["a_rot90", "b"])).to_pylist()
    ['a', 'b']
    """
    return without_suffixes(stems, registry().all("augmentation"))
