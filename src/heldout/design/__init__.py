"""Units, folds, slices and the leakage audit: one Design for every command."""
