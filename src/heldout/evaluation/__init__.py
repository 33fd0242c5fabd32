"""The path from a table to an Evaluation."""
