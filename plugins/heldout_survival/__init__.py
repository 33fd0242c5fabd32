"""The survival plugin."""
