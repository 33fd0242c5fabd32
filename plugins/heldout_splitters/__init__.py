"""The splitters plugin."""
