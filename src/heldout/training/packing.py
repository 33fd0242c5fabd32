"""Keep compiled structures out of a saved fit, and build them again when it is opened.

A forged search tree or spline could make compiled code read outside its memory. One that is built
from plain arrays cannot, so such fits need no trust.
"""

from copy import copy
from typing import Any

from heldout.training.model import Member


def packed(member: Member) -> Member:
    return [(name, _packed(step)) for name, step in member]


def _packed(step: Any) -> Any:
    if getattr(step, "_fit_method", None) in ("kd_tree", "ball_tree"):
        step = copy(step)
        step._tree = None
    elif hasattr(step, "bsplines_"):
        step = copy(step)
        step.bsplines_ = [(x.t, x.c, x.k, x.extrapolate) for x in step.bsplines_]
    return step


def unpack(member: Member) -> None:
    from scipy.interpolate import BSpline
    from sklearn.neighbors import BallTree, KDTree

    for _, step in member:
        method = getattr(step, "_fit_method", None)
        if method in ("kd_tree", "ball_tree") and step._tree is None:
            metric = {"metric": step.effective_metric_, **step.effective_metric_params_}
            step._tree = (KDTree if method == "kd_tree" else BallTree)(
                step._fit_X, step.leaf_size, **metric
            )
        elif hasattr(step, "bsplines_"):
            step.bsplines_ = [BSpline(*x) if isinstance(x, tuple) else x for x in step.bsplines_]
