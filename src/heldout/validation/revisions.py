"""Set aside what another revision of a metric or method rightly gives otherwise."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd

from heldout.bundle.differences import ABSOLUTE, RELATIVE, data_differences
from heldout.evaluation.result import Evaluation
from heldout.support.arrays import Array
from heldout.support.problem import Problem

METRIC_KEYS = ["split", "scope", "by", "group", "metric"]
_NUMBERS = ("low", "high", "se", "invalid_draws")
_INTERVAL = (*_NUMBERS, "method", "reason", "p_value", "verdict", "only_model", "only_baseline")
_GAVE_WAY = ("class_binomial", "delong", "infinitesimal_jackknife", "paired_t", "t")
"""Format 1's defaults. The method that replaced them may give no interval at all."""


def left(file: str, path: str, message: str) -> Problem:
    return Problem(file, path, message, "not_recomputed")


@attrs.define(eq=False)
class Revised:
    stored: Evaluation
    fresh: Evaluation
    intervals: dict[str, str] = attrs.field(factory=dict, init=False)
    """By key, the method of each interval that was found to differ for this reason."""

    @property
    def metrics(self) -> dict[str, str]:
        """By name, why each cannot be compared."""
        now = {series.metric: series.revision for series in self.fresh.summary.series}
        return {
            x.metric: f"revision {x.revision} of it was stored, and {now[x.metric]} is installed."
            for x in self.stored.summary.series
            if now.get(x.metric, x.revision) != x.revision
        }

    @property
    def step(self) -> str | None:
        """What now gives this result other units or another review, and so other intervals."""
        was, now = self.stored.summary, self.fresh.summary
        if self.stored.config.in_parts and was.revisions.parts != now.revisions.parts:
            return "the evaluation of parts"
        units = [
            (summary.units, [x.units for x in summary.counts.values()]) for summary in (was, now)
        ]
        relinked = was.revisions.design != now.revisions.design and units[0] != units[1]
        return "the linking of units" if relinked else None

    @cached_property
    def _methods(self) -> set[str]:
        was, now = (result.summary.revisions.methods for result in (self.stored, self.fresh))
        return {name for name, revision in now.items() if was.get(name, 1) != revision}

    @property
    def _of_format_1(self) -> bool:
        """Its upgrade gives the methods that came later the revision 0."""
        return self.stored.summary.revisions.methods.get("adjusted_jackknife") == 0

    def _revised(self, method: str) -> str | None:
        """Of a method and what was added to it, as in jackknife+folds, one that was revised."""
        if method in _GAVE_WAY and self._of_format_1:
            return "adjusted_jackknife"
        return min(self._methods.intersection(str(method).split("+")), default=None)

    def has_table(self, name: str) -> bool:
        was, now = (result.summary.revisions.tables for result in (self.stored, self.fresh))
        if name == "gaps" and (self.metrics or self.intervals):  # it rests on those
            return True
        return was.get(name) != now.get(name) or bool(self.step and name != "metrics")

    def reconcile(self, stored: Mapping[str, Any], fresh: dict[str, Any]) -> None:
        """Give a recomputed summary or review the stored intervals whose method was revised."""
        pairs = [
            (key, stored[part][key], estimate)
            for part in fresh.keys() & {"metrics", "differences"}
            for key, estimate in fresh[part].items()
            if key in stored[part]
        ]
        each = zip(stored["baselines"], fresh["baselines"], strict=False)
        for key, was, now in [*pairs, *((now["metric"], was, now) for was, now in each)]:
            revised = self.step or self._revised(now["method"]) or self._revised(was["method"])
            if was.get("folds_compared") is not None and self._of_format_1:
                # Format 1 gave means of folds, and no test.
                if any(data_differences("", now, was, skip=["reason"])):
                    self.intervals.setdefault(key, "folds")
                now.update(was)
            if revised:
                interval = {name: was[name] for name in _INTERVAL if name in was}
                if any(data_differences("", {**now, **interval}, now, skip=["reason"])):
                    self.intervals[key] = revised
                now.update(interval)
                if self.step and was.get("error_bound") and now["value"] is not None:
                    reach = was["error_bound"] + (now["error_bound"] or 0)
                    now["value"] = (
                        was["value"] if abs(was["value"] - now["value"]) <= reach else now["value"]
                    )
        for was, now in zip(
            stored.get("performance", ()), fresh.get("performance", ()), strict=False
        ):
            if now["metric"] in self.intervals:
                now.update(low=was["low"], high=was["high"])

    def reconciled(self, stored: pd.DataFrame, fresh: pd.DataFrame) -> pd.DataFrame:
        """The same for the table of metrics."""
        if not (self._methods or self.step) or not set(fresh) <= set(stored):
            return fresh
        was, now = (
            pd.MultiIndex.from_frame(x[METRIC_KEYS].astype(object).fillna(""))
            for x in (stored, fresh)
        )
        if not was.is_unique:
            return fresh
        at = was.get_indexer(now)
        fresh, at = (fresh[at >= 0], at[at >= 0]) if self.step else (fresh.copy(), at)
        old = stored.iloc[at].set_axis(fresh.index)
        if self._of_format_1:
            fresh = self._as_before_folds(old, fresh, at >= 0)
        names = {
            name: self._revised(name)
            for x in (old, fresh)
            for name in x["method"].dropna().unique()
        }
        method = fresh["method"].map(names).combine_first(old["method"].map(names))
        revised = (at >= 0) & (method.notna().to_numpy() | bool(self.step))
        then, today = (x[list(_NUMBERS)].to_numpy(float, na_value=np.nan) for x in (old, fresh))
        differs = ~np.isclose(then, today, RELATIVE, ABSOLUTE, equal_nan=True).all(axis=1)
        for key, own in zip(
            fresh["metric"][revised & differs], method[revised & differs], strict=True
        ):
            self.intervals.setdefault(key, self.step or own)
        if self.step:  # other histograms give other values, within both their bounds
            near = (fresh["value"] - old["value"]).abs() <= fresh["error_bound"] + old[
                "error_bound"
            ]
            fresh = fresh.assign(value=fresh["value"].mask(near, old["value"]))
        taken = [*_NUMBERS, "method", "reason", *(["units", "error_bound"] if self.step else [])]
        return fresh.assign(**{name: fresh[name].mask(revised, old[name]) for name in taken})

    def _as_before_folds(self, old: pd.DataFrame, fresh: pd.DataFrame, same: Array) -> pd.DataFrame:
        """Format 1 took a row that trains several folds for several units, and left a slice's
        ranking undefined where one fold could not give it. `same` marks the rows that both have."""
        recounted = same & (fresh["split"] == "train") & (old["units"] == old["rows"])
        gained = (fresh["scope"] == "slice") & same & old["value"].isna() & fresh["value"].notna()
        gained &= old["reason"].fillna("").str.contains("in some fold")
        # The values of one ranking, such as its horizons, now share their folds.
        ranking = [fresh["by"], fresh["group"], fresh["metric"].str.partition("[")[0]]
        gained = gained.groupby(ranking, dropna=False).transform("any") & same
        for key in fresh["metric"][gained]:
            self.intervals.setdefault(key, "folds")
        taken = {
            name: fresh[name].mask(gained, old[name])
            for name in ("value", *_NUMBERS, "method", "reason")
        }
        return fresh.assign(units=fresh["units"].mask(recounted, old["units"]), **taken)

    def problems(self) -> Iterator[Problem]:
        for name, reason in self.metrics.items():
            yield left("summary.json", f"$.metrics.{name}", reason)
        if self.step:
            message = f"its units, intervals, audit and review: {self.step} has a newer revision."
            yield left("summary.json", "", message)
            return
        for key, method in self.intervals.items():
            message = f"its interval, since the method {method} has another revision now."
            yield left("summary.json", f"$.metrics.{key}", message)
