"""The orientations of an image that need no interpolation."""

from typing import NamedTuple

import numpy as np

from heldout.plugin import Array

_MIRRORED = ("flip_h", "rot90_flip_h", "flip_v", "rot270_flip_h")


class View(NamedTuple):
    """Anticlockwise quarter `turns`, and then a left-right mirror if `mirrored`.

    >>> View(turns=0, mirrored=True).apply(np.array([[1, 2]]))
    array([[2, 1]])
    """

    turns: int
    mirrored: bool

    @property
    def name(self) -> str:
        if self.mirrored:
            return _MIRRORED[self.turns]
        return f"rot{90 * self.turns}" if self.turns else "original"

    def apply(self, images: Array, axes: tuple[int, int] = (0, 1)) -> Array:
        """`axes` are those of height and width. The result shares the input's memory."""
        turned = np.rot90(images, self.turns, axes)
        return np.flip(turned, axes[1]) if self.mirrored else turned


def other_orientations(images: Array) -> list[Array]:
    """Of images × height × width × channels, the seven turned and mirrored copies."""
    return [view.apply(images, (1, 2)) for view in views(True, True, True)[1:]]


def views(
    rotations: bool = False, horizontal_flip: bool = False, vertical_flip: bool = False
) -> tuple[View, ...]:
    """The distinct views that `rotations`, `horizontal_flip` and `vertical_flip` give.

    >>> [view.name for view in views(horizontal_flip=True)]
    ['original', 'flip_h']
    """
    # A vertical flip is a half turn and a mirror, and both flips together are a half turn.
    flips = {
        (0, False): True,
        (0, True): horizontal_flip,
        (2, True): vertical_flip,
        (2, False): horizontal_flip and vertical_flip,
    }
    candidates = (
        View((turns + more) % 4, mirrored)
        for turns in range(4 if rotations else 1)
        for (more, mirrored), wanted in flips.items()
        if wanted
    )
    return tuple(dict.fromkeys(candidates))
