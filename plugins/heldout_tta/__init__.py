"""The tta plugin."""
