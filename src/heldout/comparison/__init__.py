"""From several Evaluations to a Comparison."""
