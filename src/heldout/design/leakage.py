"""The record of a leakage audit: leakage.json."""

from typing import Literal

import attrs

Status = Literal["passed", "failed", "allowed", "unchecked"]


@attrs.frozen
class Check:
    """One level of identity in one split."""

    level: str
    status: Literal["passed", "failed", "allowed", "warning", "unchecked"]
    count: int | None = None
    """How many distinct identities overlap."""
    examples: tuple[str, ...] = ()
    note: str | None = None


@attrs.frozen
class SplitAudit:
    name: str
    training_rows: int | None
    test_rows: int
    checks: tuple[Check, ...]


@attrs.frozen
class Leakage:
    status: Status
    splits: tuple[SplitAudit, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def each(self) -> tuple[SplitAudit, ...]:
        """The single splits. Where there are several, the first entry sums them up."""
        return self.splits[1:] or self.splits
