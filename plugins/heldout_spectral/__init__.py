"""The spectral plugin."""
