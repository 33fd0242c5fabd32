"""The reconstruction plugin."""
