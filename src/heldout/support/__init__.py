"""Errors, limits, threads, progress and number formats. Nothing here knows of tables."""
