"""Render a result as HTML."""

from heldout.evaluation.result import Evaluation


def render(evaluation: Evaluation) -> str:
    return f"<!doctype html>{evaluation._repr_html_()}"
