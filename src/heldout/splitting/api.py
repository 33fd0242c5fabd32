"""Split a table, load a stored split, or audit a split that was made elsewhere."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from heldout.design.audit import enforce
from heldout.design.leakage import Leakage
from heldout.kernel.splitter import SplitOptions
from heldout.splitting.inspection import AuditOptions, inspect
from heldout.splitting.make import audit_split, make_split, restore_split
from heldout.splitting.split import Split
from heldout.support.structuring import structure
from heldout.tables.read import read_table

T = TypeVar("T")


def split(table: Any, **options: Any) -> Split:
    """Make audited folds that keep each unit whole. `heldout split --help` lists the options.

    The result serves as scikit-learn's `cv=`.
    """
    chosen = _options(options, SplitOptions)
    audit_split(made := make_split(read_table(table), chosen))
    return made


def load_split(path: str | Path, table: Any, *, root: str | None = None) -> Split:
    """A saved split. Raises BundleError if it, or the table's ids, units or times, changed."""
    audit_split(restored := restore_split(path, read_table(table), root))
    return restored


def check_leakage(table: Any, *, cv: Any = None, **options: Any) -> Leakage:
    """Audit a split. `heldout audit --help` lists the options.

    `cv` gives pairs of training and test positions, in place of a column. Raises LeakageError on
    protected overlap; with `allow_leakage=True`, that is returned in the record instead.
    """
    return enforce(inspect(table, _options(options, AuditOptions), cv))


def _options(given: Mapping[str, Any], kind: type[T]) -> T:
    return structure({name: value for name, value in given.items() if value is not None}, kind)
