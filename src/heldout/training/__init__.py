"""Nested training runs, which produce a predictions table."""
