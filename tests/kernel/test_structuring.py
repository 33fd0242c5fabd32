import numpy as np
import pytest

from heldout import InputError
from heldout.kernel.options import Options
from heldout.support.structuring import structure, unstructure


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"drop_missing": "false"}, "drop_missing: expected true or false"),
        ({"draws": 2.9}, "draws: expected a whole number"),
        ({"draws": True}, "draws: expected a whole number"),
        ({"draws": 10**9}, "'draws' must be <= 100000"),
        ({"level": 95}, "'level' must be < 1"),
        ({"level": float("nan")}, "level: expected a finite number"),
        (
            {"interval": "exact"},
            "interval: expected one of 'auto', 'classical', 'bootstrap', 'none'",
        ),
        ({"unit": ["a", {}]}, r"unit\[1\]: expected text"),
        ({"unti": "a"}, "unknown key 'unti'. Did you mean 'unit'"),
    ],
)
def test_nothing_is_coerced_or_dropped(data, message):
    with pytest.raises(InputError, match=message):
        structure(data, Options)


def test_every_problem_is_listed_at_once():
    with pytest.raises(InputError, match=r"(?s)draws.*seed.*colour"):
        structure({"draws": "many", "seed": 1.5, "colour": 1}, Options)


def test_one_value_stands_for_a_list_of_one():
    options = structure(
        {"unit": "subject", "by": np.array(["a", "b"]), "seed": np.int64(3)}, Options
    )
    assert (options.unit, options.by, options.seed) == (("subject",), ("a", "b"), 3)
    assert structure(unstructure(options), Options) == options
