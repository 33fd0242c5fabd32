import numpy as np
import pytest

import heldout
from regression_tables import STARS, regress, stars


def write_parts(table, folder):
    for number, rows in enumerate(np.array_split(np.arange(len(table)), 3)):
        table.iloc[rows].to_parquet(folder / f"{number}.parquet")
    return folder


def test_parts_agree_with_the_whole_even_under_a_large_offset(tmp_path):
    table = stars(900)
    table[["y_logg", "mu_logg"]] += 1e8
    options = {**STARS, "normalize": "teff=log10:3.7:0.1", "uncertainty_factor": "teff=1.2"}
    whole, parts = (regress(x, **options) for x in (table, write_parts(table, tmp_path)))
    assert parts.metrics.keys() == whole.metrics.keys()
    for key, estimate in parts.metrics.items():
        exact = whole.metrics[key].value
        assert abs(estimate.value - exact) <= (estimate.error_bound or 0) + 1e-9 * abs(exact), key
    assert parts.tables["z_histogram"].n.tolist() == whole.tables["z_histogram"].n.tolist()


def test_a_normalisation_cannot_be_fitted_part_by_part(tmp_path):
    with pytest.raises(heldout.InputError, match="cannot be fitted, as the table is read in parts"):
        regress(write_parts(stars(), tmp_path), **STARS, split="split", normalize="linear")
