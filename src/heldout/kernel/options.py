"""The options that every task shares. Flags, config keys and keywords all derive from here."""

from typing import Any, Literal

import attrs
from attrs import validators as check

from heldout.support import limits
from heldout.support.option import POSITIVE_SHARE, option


@attrs.frozen(kw_only=True)
class Options:
    """Subclass this to give a task its own options."""

    id: str | None = option("Column that names each row.", None)
    unit: tuple[str, ...] = option(
        "Column of the independent unit, such as a subject. Rows that share any listed value are "
        "one unit; plate+well is one composite key.",
        (),
    )
    by: tuple[str, ...] = option(
        "Column to slice the metrics by, or a pattern such as in_* over yes/no columns.", ()
    )
    fold: str | None = option("Column of the cross-validation fold.", None)
    repeat: str | None = option("Column of the repetition, in repeated cross-validation.", None)
    pool_folds: bool = option("Rank the scores of all folds together (leave-one-out).", False)
    split: str | None = option("Column of train, calibration, test or excluded.", None)
    weight: str | None = option("Column of sample weights.", None)
    reference: Any = option("A second table, joined on the id.", None, file=True)
    identities: str | None = option(
        "Template such as {plate}_{well}_{field}_{object} that derives columns from the id.", None
    )
    allow_leakage: bool = option("Record protected overlap and go on, instead of failing.", False)
    metric: tuple[str, ...] = option("Compute only this metric.", ())
    level: float = option("Confidence level.", 0.95, validator=POSITIVE_SHARE)
    interval: Literal["auto", "bootstrap", "none"] = option("How to make intervals.", "auto")
    draws: int = option("Bootstrap draws.", 1000, validator=[check.ge(2), check.le(limits.DRAWS)])
    seed: int = option("Seed of the bootstrap.", 0, validator=check.ge(0))
    calibrate: str | None = option("A calibrator's name, or a calibration file.", None, file=True)
    drop_missing: bool = option("Leave out rows that lack a prediction, and count them.", False)
    require: tuple[str, ...] = option("A gate, such as 'accuracy.low >= 0.8'.", ())
    predictors: int | None = option(
        "How many columns the model learned from, for the review's sample-size checks.",
        None,
        validator=check.optional(check.ge(1)),
    )
    min_cases_per_predictor: float = option(
        "Training cases per column below which the review notes it.", 10.0, validator=check.gt(0)
    )
    grid: tuple[str, ...] = option(
        "A tuned setting, its searched values and the chosen one, as in 'C=0.1,1,10:10'.", ()
    )
    decoding: str | None = option(
        "The decoding policy under which the model saw its images, for the record.", None
    )
    report: bool = option("Put report.html in the bundle.", True)

    def unit_keys(self) -> tuple[str, ...]:
        """The keys that link rows into units. A task may add those its own options imply."""
        if self.repeat and self.id and not self.unit:
            return (self.id,)
        return self.unit
