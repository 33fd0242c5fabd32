"""The spectral task's figures."""

from matplotlib.figure import Figure

from heldout.plugin import Evaluation


def figures(evaluation: Evaluation) -> dict[str, Figure]:
    return {}
