"""Write, load, validate and migrate bundles."""
