"""Contracts, hooks and registries. Nothing here knows a task or reads a table."""
