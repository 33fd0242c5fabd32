"""Config files, their overrides and their matrix."""
