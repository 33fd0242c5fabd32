"""The spacr plugin."""
