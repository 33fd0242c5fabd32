"""Tell which new rows belong with those that a split held out."""

from collections.abc import Sequence

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.design.names import without_extension
from heldout.design.options import IdentityOptions
from heldout.design.units import link
from heldout.kernel.linking import with_identities, without_augmentation
from heldout.splitting.folds import Fold
from heldout.splitting.split import Split
from heldout.support.arrays import Array
from heldout.tables.labels import Labels
from heldout.tables.table import Table
from heldout.training.documents import Identity


def identity_of(split: Split, key: str | None = None) -> Identity:
    options = split.options
    sources = (options.source,) if options.source and not options.window else ()
    return Identity(key or options.id, (*options.unit, *sources), options.identities)


def _levels(table: Table, identity: Identity) -> dict[str, Labels]:
    """Each level at which two rows can be the same. The table has its derived columns."""
    levels = {f"unit {key}": table.ids(key) for key in identity.unit}
    if identity.id:
        ids = table.ids(identity.id)  # an augmented copy is its original
        levels["id"] = ids.merged(without_augmentation(without_extension(ids.values)))
    return levels


def held_out_of(split: Split, train: Array, folds: Sequence[Fold], identity: Identity) -> pa.Table:
    """The level and value of each identity outside `train`, or in a test set of the `folds`."""
    outside = np.ones(split.rows, bool)
    outside[train] = False
    for fold in folds:
        outside[fold.test] = True
    levels = _levels(attrs.evolve(split.table, used={}), identity)
    values = [
        x.take(np.flatnonzero(outside)).compact().values.cast(pa.string()) for x in levels.values()
    ]
    return pa.table(
        {
            "level": pa.chunked_array(map(pa.repeat, levels, map(len, values)), pa.string()),
            "value": pa.chunked_array(values, pa.string()),
        }
    )


def belongs_with(held_out: pa.Table, table: Table, identity: Identity) -> Array:
    """A mask of the rows that share an identity with those, directly or through other rows."""
    named = IdentityOptions(id=identity.id, identities=identity.identities)
    levels = _levels(with_identities(table, named), identity)
    held = np.zeros(table.rows, bool)
    for name, labels in levels.items():
        known = held_out["value"].filter(pc.equal(held_out["level"], name))
        held |= np.asarray(pc.is_in(labels.values, known.combine_chunks()))[labels.codes]
    units = link(list(levels.values())).codes
    return np.isin(units, units[held])
