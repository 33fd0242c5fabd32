"""Write a result in another tool's format."""

from pathlib import Path

from heldout.bundle.folder import new_folder, refuse_existing, refuse_inside
from heldout.bundle.load import load
from heldout.evaluation.result import Evaluation
from heldout.kernel.foreign import Format
from heldout.kernel.registry import registry


def export(result: Evaluation | str | Path, out: str | Path, *, format: str) -> list[str]:
    """Write a result or bundle into a new folder. Gives notes on what the format cannot keep."""
    foreign: Format = registry().get("format", format)
    refuse_existing(out := Path(out))
    if not isinstance(result, Evaluation):
        refuse_inside(out, Path(result))
        result = load(result)
    with new_folder(out) as scratch:
        return list(foreign.export(result, scratch))
