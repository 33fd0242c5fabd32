"""Probability calibrators."""

from heldout.plugin import Calibrator

CALIBRATORS: list[Calibrator] = []
