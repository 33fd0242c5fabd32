"""The survival task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from heldout.plugin import (
    Baseline,
    Design,
    Estimate,
    Evaluation,
    Finding,
    Labels,
    Table,
    Target,
    Task,
)
from heldout_survival import review
from heldout_survival.binding import bind_survival
from heldout_survival.censoring import with_training_curve
from heldout_survival.options import SurvivalOptions
from heldout_survival.sheets import SHEETS
from heldout_survival.training import SurvivalLearning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Survival(Task[SurvivalOptions]):
    """Score risks, predicted times or survival curves against right-censored follow-up."""

    name = "survival"
    training = SurvivalLearning()
    options = SurvivalOptions
    headline = ("concordance", "integrated_brier", "uno_concordance", "mean_auc")
    sheets = SHEETS
    observed = ("time", "event")

    def bind(self, table: Table, options: SurvivalOptions, design: Design) -> list[Target]:
        target = with_training_curve(bind_survival(table, options), design, options.pool_folds)
        if design.folds is not None and not options.pool_folds:
            target = target.with_arrays(fold=design.folds.codes)
        return [target]

    def describe(self, targets: Sequence[Target], options: SurvivalOptions) -> dict[str, Any]:
        return {
            "horizons": list(targets[0].facts.get("horizon_times", ())),
            "tau": options.tau,
            "censoring_curve": "training rows" if "case_weight" in targets[0] else "scored rows",
        }

    def classes(self, target: Target) -> Labels:
        """Events, and not rows, limit what a model can learn."""
        return Labels(target["event"].astype(np.intp) - 1, pa.array(["event"]))

    def baselines(self, test: Target, training: Target | None) -> Iterable[Baseline]:
        return review.baselines(test, training)

    def findings(
        self, test: Target, metrics: Mapping[str, Estimate], options: SurvivalOptions
    ) -> Iterable[Finding]:
        return review.findings(test, metrics, options)

    def figures(self, evaluation: Evaluation) -> Mapping[str, Figure]:
        from heldout_survival.figures import figures

        return figures(evaluation)
