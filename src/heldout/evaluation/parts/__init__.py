"""A table too large for memory, read part by part, here or on a Dask cluster."""
