"""Make, restore and audit the split of a table that has been read."""

from pathlib import Path

import attrs

from heldout.audit.checks import enforce
from heldout.audit.document import Leakage
from heldout.kernel.splitter import SplitOptions
from heldout.splitting.assign import choose_splitter, divide, population_of
from heldout.splitting.linking import read_identities
from heldout.splitting.split import Split
from heldout.splitting.storage import read_document, restore
from heldout.support.arrays import Array
from heldout.tables.join import unique_ids
from heldout.tables.labels import Labels
from heldout.tables.table import Table


def make_split(table: Table, options: SplitOptions) -> Split:
    splitter = choose_splitter(options)
    options = attrs.evolve(options, method=splitter.name)
    identities = read_identities(table, options)
    if options.id:
        unique_ids(identities.table, options.id)
    outer = Split(
        options, identities, divide(population_of(identities, options), options, splitter)
    )
    return outer.nested(options.inner_folds) if options.inner_folds else outer


def restore_split(path: str | Path, table: Table, root: str | None = None) -> Split:
    """Raises BundleError if the document was edited, or the ids, units or times have changed.

    `root` replaces the stored folder of the files that are hashed.
    """
    document = read_document(Path(path))
    options = attrs.evolve(document.options, root=root or document.options.root)
    identities = read_identities(table, options)
    return Split(options, identities, restore(document, identities))


def audit_split(
    split: Split, features: Array | None = None, labels: Labels | None = None
) -> Leakage:
    """Raises LeakageError on protected overlap in any split, unless the options allow it."""
    plain = features is None and labels is None
    return enforce(split.leakage if plain else split.audit(features, labels))
