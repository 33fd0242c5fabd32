"""Make, restore and audit the split of a table that has been read."""

from pathlib import Path

import attrs

from heldout.design.audit import enforce
from heldout.design.copies import with_contents
from heldout.design.design import Design
from heldout.design.leakage import Leakage
from heldout.design.options import IdentityOptions
from heldout.kernel.linking import read_design, with_identities
from heldout.kernel.splitter import SplitOptions
from heldout.splitting.assign import choose_splitter, divide, population_of
from heldout.splitting.document import SplitDocument
from heldout.splitting.split import Split
from heldout.splitting.storage import FROM_SPLIT, read_document, restore
from heldout.support.arrays import Array
from heldout.support.paths import user_path
from heldout.support.structuring import structure
from heldout.tables.labels import Labels
from heldout.tables.table import Table


def make_split(table: Table, options: SplitOptions, *, hashed: bool = False) -> Split:
    """With `hashed`, the table shows already which of its files have equal contents."""
    splitter = choose_splitter(options)
    options = attrs.evolve(options, method=splitter.name)
    table, design = designed(table, options, hashed=hashed)
    outer = Split(
        options, table, design, divide(population_of(table, design, options), options, splitter)
    )
    return outer.nested(options.inner_folds) if options.inner_folds else outer


def designed(
    table: Table, options: IdentityOptions, *, hashed: bool = False, recurring: bool = False
) -> tuple[Table, Design]:
    """The table with its derived columns, and its design."""
    table = attrs.evolve(table, used={})
    table = table if hashed else with_contents(table, options.content, options.root)
    table = with_identities(table, options)
    return table, read_design(table, options, recurring=recurring)


def restore_split(
    stored: str | Path | Split | SplitDocument,
    table: Table,
    root: str | None = None,
    *,
    hashed: bool = False,
) -> Split:
    """Raises BundleError if the document was edited, or the ids, units or times have changed.

    `root` replaces the stored folder of the files that are hashed.
    """
    if isinstance(stored, Split):
        document, root = stored.document(), root or stored.options.root
    elif isinstance(stored, SplitDocument):
        document = stored
    else:
        document = read_document(path := user_path(stored))
        if not root and FROM_SPLIT in document.options:
            root = str((path if path.is_dir() else path.parent) / document.options[FROM_SPLIT])
    given = {name: value for name, value in document.options.items() if name != FROM_SPLIT}
    options = structure(given, SplitOptions, "split.json, options")
    options = attrs.evolve(options, root=root or options.root)
    table, design = designed(table, options, hashed=hashed, recurring=True)
    return Split(options, table, design, restore(document, table, design, options))


def audit_split(
    split: Split, features: Array | None = None, labels: Labels | None = None
) -> Leakage:
    """Raises LeakageError on protected overlap in any split, unless the options allow it."""
    plain = features is None and labels is None
    return enforce(split.leakage if plain else split.audit(features, labels))
