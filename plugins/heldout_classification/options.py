"""Classification's options."""

from typing import Literal

import attrs
from attrs import validators as check

from heldout.plugin import SHARE, Columns, Options, limits, option


@attrs.frozen(kw_only=True)
class ClassificationOptions(Options):
    """What `heldout evaluate classification --help` lists.

    >>> ClassificationOptions(truth="y", probabilities="p_*").bins
    10
    """

    truth: str | None = option("Column of true classes.", None)
    prediction: str | None = option("Column of predicted classes.", None)
    probabilities: Columns = option(
        "Pattern such as 'p_*', whose * is the class; a column for each class; a column of lists; "
        "or one column, for the positive class.",
        None,
    )
    logits: Columns = option("As probabilities, before the softmax or sigmoid.", None)
    score: Columns = option("As probabilities, for any ranking: higher is more likely.", None)
    confidence: str | None = option("Column of the predicted class's probability.", None)
    positive: str | None = option("The positive class. Needed unless 0/1 or false/true.", None)
    threshold: float | None = option(
        "A probability or score at or above this is positive. For probabilities, 0.5 if not given.",
        None,
    )
    ties: Literal["positive", "first"] = option(
        "Without a threshold, the class that wins at 0.5. scikit-learn takes the first.", "positive"
    )
    classes: tuple[str, ...] = option(
        "A class, where the columns cannot tell them all, or the order of a matrix's columns.", ()
    )
    relabel: tuple[str, ...] = option("Read one label as another, as OLD=NEW.", ())
    ignore: tuple[str, ...] = option("A true label that means no truth, such as -100.", ())
    bins: int = option("Reliability bins.", 10, validator=[check.ge(1), check.le(limits.BINS)])
    absent_classes: Literal["undefined", "skip"] = option(
        "What a class without true rows does to a class average.", "undefined"
    )
    hierarchy: tuple[str, ...] = option(
        "The subject column, then the acquisition column, for hierarchical_accuracy.",
        (),
        columns=True,
    )
    abstain: float | None = option(
        "Abstain below this confidence, and report coverage and risk.",
        None,
        validator=check.optional(SHARE),
    )

    def unit_keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(super().unit_keys() + self.hierarchy[:1]))
