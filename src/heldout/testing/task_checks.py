"""The rules that a task keeps, whatever its metrics."""

from pathlib import Path
from tempfile import TemporaryDirectory

import attrs
import numpy as np

from heldout.bundle.load import load
from heldout.bundle.write import write_bundle
from heldout.evaluation.driver import assess
from heldout.testing.example import ConformanceError, Example, numbers, require_equal


def table_unchanged(example: Example) -> None:
    """Arrow columns cannot be written to, so only NumPy's are at risk."""
    table = example.job.whole
    before = {name: x for name, x in table.columns.items() if isinstance(x, np.ndarray)}
    lent = table.with_columns({name: column.copy() for name, column in before.items()})
    assess(attrs.evolve(example.job, table=lent))
    for name, column in before.items():
        if lent.columns[name].tobytes() != column.tobytes():
            raise ConformanceError(f"The task changed the caller's column {name!r}. Copy it.")


def bundle_recomputes(example: Example) -> None:
    """The documents must fit their schemas, and the stored columns give the same values again."""
    evaluation = assess(example.job)
    with TemporaryDirectory() as scratch:
        write_bundle(evaluation, Path(scratch) / "bundle", {})
        stored = attrs.evolve(load(Path(scratch) / "bundle"), given=evaluation.given)
        again = assess(stored.job())
    require_equal(
        numbers(evaluation.metrics),
        numbers(again.metrics),
        "{} is {}, but {} when recomputed from its bundle.",
    )


TASK_CHECKS = (table_unchanged, bundle_recomputes)
