"""Synthetic label masks: two balls, which a model draws a little off."""

import numpy as np


def balls(generator, shape, error=1.0):
    """A true mask and a predicted one, with the labels 1 and 2."""
    axes, masks = np.ogrid[tuple(map(slice, shape))], np.zeros((2, *shape), np.uint8)
    for label, place in ((1, 0.35), (2, 0.68)):
        centre = np.multiply(shape, place + generator.uniform(-0.03, 0.03, len(shape)))
        radii = np.multiply(shape, generator.uniform(0.13, 0.2, len(shape)))
        for mask, off in zip(masks, (0, error), strict=True):
            moved, grown = np.array([centre, radii]) + off * generator.normal(
                0, 0.6, (2, len(shape))
            )
            parts = (((x - c) / max(r, 1)) ** 2 for x, c, r in zip(axes, moved, grown, strict=True))
            mask[sum(parts) <= 1] = label
    return masks[0], masks[1]


def cases(count=12, error=1.0, shape=(24, 30)):
    """Of varying size. The truth does not depend on `error`."""
    generator = np.random.default_rng(0)
    pairs = [balls(generator, np.add(shape, case % 3), error) for case in range(count)]
    rows = np.arange(count)
    return {
        "true": [pair[0] for pair in pairs],
        "predicted": [pair[1] for pair in pairs],
        "name": [f"{row:03}" for row in rows],
        "patient": rows // 2,
        "site": np.array(["north", "south"])[rows % 2],
        "fold": rows // 2 % 3,
        "w": 1.0 + rows % 3,
    }
