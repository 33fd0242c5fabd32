"""Read a design with what the plugins in use know of file names."""

from collections.abc import Sequence
from typing import TypeVar

import attrs
import pyarrow as pa

from heldout.design import read
from heldout.design.design import Design
from heldout.design.names import Conventions, without_suffixes
from heldout.design.options import DesignOptions, IdentityOptions
from heldout.kernel.registry import registry
from heldout.tables.table import Table

OptionsT = TypeVar("OptionsT", bound=IdentityOptions)


def conventions(options: IdentityOptions) -> Conventions:
    word = (options.identities or "").strip()
    naming = registry().get("naming", word) if word.isalnum() else None
    return Conventions(registry().all("augmentation"), naming)


def derived_fields(options: IdentityOptions) -> Sequence[str]:
    return conventions(options).fields(options.identities)


def with_default_unit(options: OptionsT) -> OptionsT:
    naming = conventions(options).naming if options.identities and not options.unit_keys() else None
    return attrs.evolve(options, unit=(naming.unit,)) if naming else options


def with_identities(table: Table, options: IdentityOptions) -> Table:
    """The table with the columns that `identities` derives."""
    return (
        read.with_identities(table, options, conventions(options)) if options.identities else table
    )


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
    return read.read(table, chosen, conventions(options), recurring)


def without_augmentation(stems: pa.Array) -> pa.Array:
    """Strip the endings that mark augmented copies.

    Parameters:
        stems: File names without their extensions.

    >>> without_augmentation(pa.array(["a_rot90", "b"])).to_pylist()
    ['a', 'b']
    """
    return without_suffixes(stems, registry().all("augmentation"))
