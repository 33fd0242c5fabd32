"""Classification's baselines and findings."""

from collections.abc import Iterator, Mapping

from heldout.plugin import Baseline, Estimate, Finding, Target
from heldout_classification.options import ClassificationOptions


def baselines(test: Target, training: Target | None) -> Iterator[Baseline]:
    yield Baseline("balanced_accuracy", "chance level", value=1 / len(test["classes"]))


def findings(
    test: Target, metrics: Mapping[str, Estimate], options: ClassificationOptions
) -> Iterator[Finding]:
    yield from ()
