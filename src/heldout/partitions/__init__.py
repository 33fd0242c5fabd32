"""Evaluate a table too large for memory part by part, here or on a Dask cluster."""
