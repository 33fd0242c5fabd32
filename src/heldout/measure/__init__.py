"""Tallies, rankings, slices and intervals. Nothing here knows a task."""
