"""Rankings that take many draws in one call."""

import numpy as np

from heldout.plugin import Array, Ranking

_BLOCK_VALUES = 1 << 16


class Batched(Ranking):
    """Its `under` accepts draws × rows of counts, which spares small tables a call per draw."""

    def blocks(self, items: Array) -> list[Array]:
        """Runs of items that fit in the cache, where each item takes a value per row."""
        step = max(_BLOCK_VALUES // self.target.rows, 1)
        return np.split(items, range(step, len(items), step))

    def draws(self, counts: Array) -> Array:
        unit = self.target.unit
        blocks = (block if unit is None else block[:, unit] for block in self.blocks(counts))
        return np.concatenate([self.under(block) for block in blocks])
