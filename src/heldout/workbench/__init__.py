"""A local, read-only browser for a folder of results."""
