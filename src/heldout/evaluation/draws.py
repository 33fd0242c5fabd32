"""The bootstrap's draws as a table, and the units that each one took."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from heldout.evaluation.prepare import Prepared
from heldout.measure.intervals.bootstrap import block_size, draw_counts
from heldout.measure.results import Results
from heldout.measure.selection import ranks_by_name
from heldout.support.errors import InputError, suggest


def draws_table(each: Sequence[Results], draws: int) -> pd.DataFrame:
    """A value that is undefined in a draw is empty there."""
    columns = {
        results.texts[key]: np.where(np.isfinite(values), values, np.nan)
        for results in each
        for estimates in results.overall.metrics
        if estimates.drawn is not None
        for key, values in zip(estimates.keys, estimates.drawn, strict=True)
    }
    return pd.DataFrame({"draw": np.arange(1, draws + 1), **columns})


def drawn_units(prepared: Prepared, draw: int, name: str) -> "pd.Series[int]":
    options, design = prepared.options, prepared.design
    if options.interval != "bootstrap" or not 1 <= draw <= options.draws:
        raise InputError(
            f"There is no draw {draw}. They count from 1, and need interval=bootstrap."
        )
    targets = {target.name: target for target in prepared.targets if not target.variant}
    if name and name not in targets:
        raise InputError(f"There is no target {name!r}. {suggest(name, targets)}")
    selection = prepared.select(targets[name] if name else prepared.targets[0])
    size = block_size(units := selection.target.units)
    start = (draw - 1) // size * size
    counts = draw_counts(units, options.seed, start, min(start + size, options.draws))[
        draw - 1 - start
    ]
    if (labels := design.dependence.units or design.ids) is None:
        rows = np.arange(units) if selection.rows is None else selection.rows
        return pd.Series(counts, pd.Index(rows + 1, name="row"), name="times")
    codes = (
        labels.take(selection.rows).codes if selection.unit_codes is None else selection.unit_codes
    )
    names = pd.Index(labels.values.take(codes).to_pylist(), name="unit")
    return pd.Series(counts[ranks_by_name(labels, codes)], names, name="times").sort_index()
