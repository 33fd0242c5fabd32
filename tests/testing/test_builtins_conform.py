"""Every built-in task and metric passes the conformance kit."""

import pytest

from heldout.testing import checks
from regression_tables import STARS, simple, stars
from synthetic import classifier_table

CLASSIFIER = {"truth": "y", "probabilities": "p_*"}
EXAMPLES = {
    "binary": checks(
        "classification", classifier_table(classes=2), **CLASSIFIER, positive="b", abstain=0.6
    ),
    "multiclass": checks(
        "classification", classifier_table(), **CLASSIFIER, hierarchy=["unit", "site"]
    ),
    "one target": checks(
        "regression", simple(), truth="y", prediction="mu", uncertainty="s", unit="unit"
    ),
    "stars": checks("regression", stars(), **STARS, split="split", normalize="teff=log10"),
}


@pytest.mark.parametrize(
    "check",
    [pytest.param(c, id=f"{name}-{c.__name__}") for name, some in EXAMPLES.items() for c in some],
)
def test_conforms(check):
    check()
