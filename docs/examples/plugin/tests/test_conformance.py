from pathlib import Path

import pytest

from heldout.testing import checks

TABLE = Path(__file__).parent.parent / "forecasts.csv"
CHECKS = [
    *checks(
        "regression", TABLE, truth="y", prediction="forecast", metric=["median_error", "quartic"]
    ),
    *checks("intervals", TABLE, truth="y", lower="low", upper="high", unit="station"),
]


@pytest.mark.parametrize("check", CHECKS)
def test_conforms(check):
    check()
