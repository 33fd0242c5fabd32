"""Write a result in another tool's format."""

from pathlib import Path

from heldout.bundle.folder import new_folder, refuse_existing, refuse_inside
from heldout.bundle.load import load
from heldout.evaluation.result import Evaluation
from heldout.kernel.foreign import Format
from heldout.kernel.registry import registry
from heldout.support.paths import user_path


def export(result: Evaluation | str | Path, out: str | Path, *, format: str) -> list[str]:
    """Write a result in another tool's format. Gives notes on what that cannot keep.

    Parameters:
        result: An Evaluation, or a bundle's folder.
        out: A new folder.
        format: One that `heldout plugins` lists.

    >>> table = {"y": [0, 1, 0, 1, 1, 0], "p": [0.2, 0.9, 0.6, 0.7, 0.8, 0.1]}
    >>> result = heldout.evaluate(table, "classification", truth="y", probabilities="p")
    >>> notes = heldout.export(result, "for_spacr", format="spacr")
    >>> heldout.validate("for_spacr")[0].kind
    'spacr'
    """
    foreign: Format = registry().get("format", format)
    refuse_existing(out := user_path(out))
    if not isinstance(result, Evaluation):
        refuse_inside(out, user_path(result))
        result = load(result)
    with new_folder(out) as scratch:
        return list(foreign.export(result, scratch))
