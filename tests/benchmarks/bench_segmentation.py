"""Segmentation of synthetic volumes."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import surface_distance as deepmind
from harness import Race, peak_bytes
from medpy.metric import binary as medpy

import heldout

SPACING = (2.0, 0.8, 0.8)


def ball(generator, shape):
    centre, radii = (np.multiply(shape, generator.normal(x, 0.008, 3)) for x in (0.5, 0.2))
    axes = np.ogrid[tuple(map(slice, shape))]
    return sum(((x - c) / r) ** 2 for x, c, r in zip(axes, centre, radii, strict=True)) <= 1


def evaluate(truths, predictions):
    options = {"spacing": SPACING, "also": "surface_dice(tolerance=2)"}
    return heldout.evaluate(task="segmentation", truth=truths, prediction=predictions, **options)


def by_deepmind(true, predicted):
    """It weighs surface elements by their area, so only Dice can be held against ours."""
    distances = deepmind.compute_surface_distances(true, predicted, SPACING)
    deepmind.compute_robust_hausdorff(distances, 95)
    deepmind.compute_average_surface_distance(distances)
    deepmind.compute_surface_dice_at_tolerance(distances, 2)
    return {"dice of 1": deepmind.compute_dice_coefficient(true, predicted)}


def by_medpy(true, predicted):
    return {
        "dice of 1": medpy.dc(predicted, true),
        "hausdorff95 of 1": medpy.hd95(predicted, true, SPACING),
        "surface distance of 1": medpy.assd(predicted, true, SPACING),
    }


def same_first_case(result, values):
    for column, value in values.items():
        np.testing.assert_allclose(result.predictions[column][0], value, err_msg=column)


def races(cases=10, shape=(128, 192, 192)):
    generator = np.random.default_rng(0)
    masks = [[ball(generator, shape) for _ in range(cases)] for _ in range(2)]
    work = (
        f"Dice and surface distances with intervals, {cases} cases of {'×'.join(map(str, shape))}"
    )
    for name, peer, target in (("surface-distance", by_deepmind, 2), ("MedPy", by_medpy, 20)):
        yield Race(
            work,
            partial(evaluate, *masks),
            f"{cases} × {name}, no intervals",
            partial(peer, masks[0][0], masks[1][0]),
            target,
            same_first_case,
            peer_calls=cases,
        )
    with TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{name}.npy" for name in ("true", "predicted")]
        for path, own in zip(paths, masks, strict=True):
            np.save(path, own[0])
        few, many = (partial(evaluate, *([x] * n for x in paths)) for n in (cases, 10 * cases))
        few()  # so that no import is counted
        yield Race(
            f"The same from files, {10 * cases} cases",
            many,
            f"10 × heldout on {cases} cases",
            few,
            0.8,
            peer_calls=10,
            memory=(f"that of {cases} cases", peak_bytes(few), 1.5),
        )
