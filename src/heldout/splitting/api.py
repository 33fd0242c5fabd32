"""Split a table, load a stored split, or audit a split that was made elsewhere."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from heldout.design.audit import enforce
from heldout.design.leakage import Leakage
from heldout.design.options import IdentityOptions
from heldout.kernel.linking import with_default_unit
from heldout.kernel.splitter import SplitOptions
from heldout.splitting.inspection import AuditOptions, inspect
from heldout.splitting.make import audit_split, make_split, restore_split
from heldout.splitting.split import Split
from heldout.support.option import listing_options
from heldout.support.structuring import structure
from heldout.tables.inline import with_arrays
from heldout.tables.read import read_table

T = TypeVar("T", bound=IdentityOptions)


@listing_options(SplitOptions)
def split(table: Any = None, **options: Any) -> Split:
    """Make audited folds that keep each unit whole.

    Parameters:
        table: As for `evaluate`, with a row per case.
        options: As listed below.

    Options:
        {options}

    Returns:
        A Split, which serves as scikit-learn's `cv=`, and has `folds`, `frame()` and `save()`.

    >>> folds = heldout.split({"patient": list("aabbcc")}, unit="patient", folds=3)
    >>> sorted(test.tolist() for train, test in folds)
    [[0, 1], [2, 3], [4, 5]]
    """
    table = with_arrays(table, options, SplitOptions)
    chosen = _options(options, SplitOptions)
    audit_split(made := make_split(read_table(table, chosen.encoding), chosen))
    return made


def load_split(
    path: str | Path, table: Any, *, root: str | None = None, encoding: str | None = None
) -> Split:
    """Open a saved split. Raises BundleError if it, or the table's ids, units or times, changed.

    Parameters:
        path: A split.json, or its folder.
        table: The one that it was made for.
        root: Where the files that it hashed are now.
        encoding: That of a table which is text, and not in UTF-8.

    >>> table = {"patient": list("aabbcc")}
    >>> folder = heldout.split(table, unit="patient", folds=3).save("split")
    >>> len(heldout.load_split(folder, table))
    3
    """
    audit_split(restored := restore_split(path, read_table(table, encoding), root))
    return restored


@listing_options(AuditOptions)
def check_leakage(table: Any = None, *, cv: Any = None, **options: Any) -> Leakage:
    """Audit a split that was made elsewhere. Raises LeakageError, unless `allow_leakage`.

    Parameters:
        table: As for `evaluate`, or a folder that holds train/ and test/.
        cv: Pairs of training and test positions, in place of a column.
        options: As listed below.

    Options:
        {options}

    >>> table = {"patient": list("aabb"), "fold": [1, 1, 2, 2]}
    >>> heldout.check_leakage(table, unit="patient", fold="fold").status
    'passed'
    """
    table = with_arrays(table, options, AuditOptions)
    return enforce(inspect(table, _options(options, AuditOptions), cv))


def _options(given: Mapping[str, Any], kind: type[T]) -> T:
    options = structure({name: value for name, value in given.items() if value is not None}, kind)
    return with_default_unit(options)
