"""Apply fitted transforms, each to the rows of its own turn."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from heldout.design.design import Design
from heldout.kernel.target import Target
from heldout.kernel.transform import State, Transform
from heldout.measure.grouping import Grouping
from heldout.support.arrays import Array
from heldout.support.threads import in_threads

Chain: TypeAlias = Sequence[tuple[Transform, State]]
Applied: TypeAlias = Sequence[tuple[Array | None, Chain]]
"""Each chain, with the codes of the folds that it is applied to; None for all rows."""


def apply_chain(calibrator: Transform | None, chain: Chain, target: Target) -> Target:
    for step, state in chain:
        target = _changed(target, step.arrays(state, target), step is calibrator)
    return target


def _changed(target: Target, arrays: Mapping[str, Array | None], calibrated: bool) -> Target:
    merged = {name: arrays[name] if name in arrays else target[name] for name in target.arrays}
    kept = {name: array for name, array in (merged | dict(arrays)).items() if array is not None}
    facts = {**target.facts, "calibrated": True} if calibrated else target.facts
    return attrs.evolve(target, arrays=kept, facts=facts)


def apply_all(
    calibrator: Transform | None,
    chains: Mapping[int, Applied],
    targets: Sequence[Target],
    design: Design,
) -> list[Target]:
    done = list(targets)
    for number, applied in chains.items():
        for at, (step, _) in enumerate(applied[0][1]):
            states = [(folds, chain[at][1]) for folds, chain in applied]
            arrays = _by_turn(step, states, done[number], design)
            done[number] = _changed(done[number], arrays, step is calibrator)
    return done


def _by_turn(
    step: Transform, states: Sequence[tuple[Any, State]], target: Target, design: Design
) -> Mapping[str, Array | None]:
    """Rows of a fold that has no turn keep what they had."""
    if design.folds is None or states[0][0] is None:
        return step.arrays(states[0][1], target)
    whole: dict[str, Any] = dict(step.arrays(states[0][1], target.take(slice(1))))
    for name, first in whole.items():
        if first is not None:
            blank = name not in target.arrays or target[name].shape[1:] != first.shape[1:]
            shape = (target.rows, *first.shape[1:])
            whole[name] = (
                np.zeros(shape, first.dtype) if blank else target[name].astype(first.dtype)
            )
    grouping = Grouping.of(Target({"fold": design.folds.codes}), design.folds.codes)
    assert grouping.members is not None
    members = dict(
        zip(grouping.present, np.split(grouping.members, grouping.starts[1:]), strict=False)
    )

    def fill(turn: tuple[Array, State]) -> None:
        if of_folds := [members[fold] for fold in turn[0] if fold in members]:
            rows = np.concatenate(of_folds)
            for name, values in step.arrays(turn[1], target.take(rows)).items():
                if values is not None:
                    whole[name][rows] = values

    list(in_threads(fill, states, target.rows // len(states)))
    return whole
