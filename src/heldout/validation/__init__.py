"""Check stored results, and derive them again."""
