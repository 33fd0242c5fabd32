import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

import heldout
from heldout.kernel.registry import registry

BANDS = [400, 500, 800]


def step(name, **settings):
    return registry().get("estimator", name).build(**settings)


@pytest.mark.parametrize(
    ("name", "settings", "spectrum", "expected"),
    [
        ("normalize", {}, [3, 4, 0], [0.6, 0.8, 0]),
        ("snv", {}, [1, 3, 5], [-1, 0, 1]),
        ("msc", {"reference": [1, 2, 3]}, [5, 7, 9], [1, 2, 3]),
        ("continuum", {"wavelengths": [1, 2, 3]}, [2, 1, 2], [1, 0.5, 1]),
        ("reflectance", {"dark": [1, 2, 3], "white": [5, 10, 15]}, [5, 2, 6], [1, 0, 0.25]),
        ("derivative", {"wavelengths": BANDS}, [2, 6, 18], [0.04, 0.04]),
        ("resample", {"wavelengths": BANDS, "to": [450, 650]}, [2, 6, 18], [4, 12]),
        ("resample", {"wavelengths": BANDS, "to": [800]}, [2, 6, 18], [18]),
        (
            "savgol",
            {"wavelengths": [0, 2, 4, 6], "window_length": 3, "deriv": 1},
            [0, 4, 16, 36],
            [0, 4, 8, 12],
        ),
    ],
)
def test_worked_examples(name, settings, spectrum, expected):
    result = step(name, **settings).fit_transform(np.array([spectrum] * 2, float))
    np.testing.assert_allclose(result, [expected] * 2, atol=1e-12)


@given(st.integers(0, 1000), st.integers(2, 30))
def test_the_continuum_is_scipys_hull(seed, bands):
    generator = np.random.default_rng(seed)
    axis = generator.uniform(1, 5, bands).cumsum()
    spectra = generator.uniform(1, 3, (4, bands)).round(seed % 3)
    removed = step("continuum", wavelengths=axis).fit_transform(spectra)
    for spectrum, ours in zip(spectra, removed, strict=True):
        points = np.column_stack([[*axis, axis[0], axis[-1]], [*spectrum, 0, 0]])
        top = np.sort([vertex for vertex in ConvexHull(points).vertices if vertex < bands])
        np.testing.assert_allclose(ours, spectrum / np.interp(axis, axis[top], spectrum[top]))


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (["snv"], "constant spectrum"),
        (["normalise"], "became NaN"),
        (["continuum"], "positive hull"),
        (["pca", "derivative"], "needs wavelengths"),
        ([{"name": "resample", "to": [399, 500]}], "from 400 to 800"),
        ([{"name": "reflectance", "dark": 2, "white": 2}], "above dark"),
        ([{"name": "savgol", "window_length": 3, "deriv": 1}], "evenly spaced"),
    ],
)
def test_what_a_step_cannot_do_fails_the_run(recipe, message):
    spectra = np.random.default_rng(0).uniform(1, 2, (20, 3)) * (np.arange(20) > 0)[:, None]
    table = {"y": np.arange(20.0), **{f"nm_{b}": x for b, x in zip(BANDS, spectra.T, strict=True)}}
    with pytest.raises(heldout.InputError, match=message):
        heldout.train(table, "regression", truth="y", features="nm_*", recipe=recipe, model="ridge")


def test_wavelengths_follow_the_recipe_whatever_the_order_of_the_columns():
    spectra = np.random.default_rng(0).uniform(1, 2, (20, 4))
    table = {f"nm_{band}": x for band, x in zip([800, 400, 600, 500], spectra.T, strict=True)}
    recipe = ["scale", {"name": "select", "columns": [0, 1, 3]}, "derivative"]
    keywords = {"truth": "nm_*", "radiometric_unit": "reflectance", "recipe": recipe}
    result = heldout.train(table, "spectral", model={"name": "pca", "n_components": 1}, **keywords)
    assert result.summary.details["wavelength_range"] == [450, 650]
