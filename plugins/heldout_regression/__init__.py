"""The regression plugin."""
