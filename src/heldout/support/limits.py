"""Sizes past which input is refused at once. docs/input.md lists them."""

CLASSES = 5_000
SLICES = 50_000
FOLDS = 50_000
CLUSTERS = 5  # each one more doubles the work
DRAWS = 100_000
BINS = 1_000
RESULTS = 20_000_000  # slices × metric values, for one `by` column
DRAWN_VALUES = 500_000_000  # draws × results held for percentile intervals
CONFIG_BYTES = 1_000_000
