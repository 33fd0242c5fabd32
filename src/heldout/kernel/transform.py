"""The contract of a step that is fitted on some predictions and applied to others."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.tables.table import Table

State: TypeAlias = Mapping[str, Any]


@attrs.frozen(eq=False)
class Transform:
    """Fits a state, which adds named arrays. heldout picks the rows, so that none fits itself.

    Parameters:
        name, task: What it is called, and for which task.
        array: The prediction that it starts from. Targets without it are left alone.
        fit: (target) -> a JSON-ready state. Text under the key "warning" becomes a finding.
        apply: (state, target) -> arrays by name, which are added or replaced; None drops one.
            It raises ValueError on a state that `fit` could not have given.
        facts: Those, such as the classes, that new predictions must share with the fitted ones.
        options: Those, such as an abstention threshold, that a frozen calibration carries.
        unfitted: The state for one of several targets that has no fitting row. None refuses.
        confined_to: The arrays that it sets, if it leaves the prediction itself alone. A fold with
            no rows to fit on is then left out only of the metrics that need one of these.
        bind: (table, options, frozen facts) -> targets, for new predictions that may have no
            truth. By default, the task binds them.

    >>> shift = Transform(
    ...     "shift", "regression", "prediction",
    ...     fit=lambda rows: {"bias": float(np.mean(rows["prediction"] - rows["truth"]))},
    ...     apply=lambda state, rows: {"prediction": rows["prediction"] - state["bias"]},
    ... )
    >>> shift.arrays({"bias": 1.0}, Target({"prediction": np.array([3.0])}))
    {'prediction': array([2.])}
    """

    name: str
    task: str
    array: str
    fit: Callable[[Target], State]
    apply: Callable[[State, Any], Any]
    facts: Sequence[str] = ()
    options: Sequence[str] = ()
    unfitted: State | None = attrs.field(default=None, kw_only=True)
    confined_to: Sequence[str] = attrs.field(default=(), kw_only=True)
    bind: Callable[[Table, Any, State], Sequence[Target]] | None = attrs.field(
        default=None, kw_only=True
    )

    def arrays(self, state: State, target: Target) -> Mapping[str, Array | None]:
        return dict(self.apply(state, target))


@attrs.frozen(eq=False)
class Calibrator(Transform):
    """A transform that only rescales its `array`, so that a saved fit can carry it.

    Parameters:
        apply: (state, values) -> the calibrated values.
        supersedes: Other arrays that describe the raw predictions, and so are dropped.

    >>> widen = Calibrator(
    ...     "widen", "regression", "uncertainty", lambda rows: {"c": 2.0}, lambda s, x: x * s["c"]
    ... )
    >>> widen.arrays({"c": 2.0}, Target({"uncertainty": np.array([0.5])}))
    {'uncertainty': array([1.])}
    """

    supersedes: Sequence[str] = ()

    def arrays(self, state: State, target: Target) -> Mapping[str, Array | None]:
        return {**dict.fromkeys(self.supersedes), self.array: self.apply(state, target[self.array])}
