"""The tta task's options."""

from typing import Literal

import attrs

from heldout.plugin import SHARE, option
from heldout_classification import ClassificationOptions


@attrs.frozen(kw_only=True)
class TtaOptions(ClassificationOptions):
    """What `heldout evaluate tta --help` lists.

    >>> TtaOptions(id="image", probabilities="p_*").aggregation
    'probability_mean'
    """

    view: str = option("Column that names each row's view. The id names its item.", "view")
    original: str | None = option("The untransformed view, where its name does not say so.", None)
    aggregation: Literal["probability_mean", "majority_vote"] = option(
        "How an item's views choose its class.", "probability_mean"
    )
    min_agreement: float = option(
        "Flag an item when a smaller share of its views give its class.", 0.75, validator=SHARE
    )
    max_std: float = option(
        "Flag an item when its probability has a larger standard deviation across views.",
        0.15,
        validator=SHARE,
    )
