"""Calibrators, thresholds and conformal limits: fitting, freezing and applying them."""
