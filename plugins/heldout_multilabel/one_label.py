"""One label is a classification into no and yes, so that task's statistics serve for each."""

from typing import Any

import attrs

from heldout.plugin import Array, Target, registry

_FACTS = {"classes": ["no", "yes"], "positive": 1, "multiclass": False, "skip_absent": False}


def of_classification(kind: str, name: str) -> Any:
    return registry().get(kind, name, registry().get("task", "classification"))


def as_two_classes(target: Target, **arrays: Array) -> Target:
    """With the target's weights and units."""
    return attrs.evolve(Target(arrays, _FACTS), weight=target.weight, unit=target.unit)
