"""The report: one self-contained page per result."""
