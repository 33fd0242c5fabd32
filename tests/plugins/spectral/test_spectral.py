import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import heldout
from heldout.testing import checks

SID = "spectral_information_divergence"
NAMED = {"truth": "nm_*", "prediction": "hat_*", "radiometric_unit": "reflectance"}
MATRICES = {"truth": "t", "prediction": "p"}


def synthetic():
    generator = np.random.default_rng(0)
    truth = generator.uniform(0.1, 1, (40, 3))
    prediction = truth * generator.uniform(0.8, 1.2, truth.shape)
    columns = {
        f"{side}_{band}": matrix[:, k]
        for side, matrix in (("nm", truth), ("hat", prediction))
        for k, band in enumerate((1000, 450.5, 700))
    }
    return {"t": truth, "p": prediction, **columns}


def evaluate(table, **options):
    result = heldout.evaluate(table, "spectral", **NAMED | options)
    assert [one.message for one in result.findings if one.code.endswith("_FAILED")] == []
    return result


def test_divergence_against_scipy():
    table = synthetic()
    both = entropy(table["t"], table["p"], axis=1) + entropy(table["p"], table["t"], axis=1)
    result = evaluate(table)
    assert result.metrics[SID].value == pytest.approx(both.mean(), rel=1e-9)
    np.testing.assert_allclose(result.predictions[SID], both, rtol=1e-9)


def test_conforms():
    for check in checks("spectral", synthetic(), **NAMED):
        check()


def test_it_has_every_metric_of_reconstruction():
    plain = heldout.evaluate(synthetic(), "reconstruction", truth="nm_*", prediction="hat_*")
    assert plain.metrics.items() < evaluate(synthetic()).metrics.items()


@pytest.mark.parametrize("band", [0, -0.1])
def test_a_band_that_is_not_positive(band):
    table = synthetic()
    rest = evaluate({name: values[1:] for name, values in table.items()})
    table["nm_700"][0] = band
    result = evaluate(table)
    assert result.metrics[SID].value == pytest.approx(rest.metrics[SID].value)
    assert result.metrics["non_positive_spectra"].value == 1
    assert "NON_POSITIVE_SPECTRA" in [finding.code for finding in result.findings]
    table["hat_700"][1] = band
    voided = evaluate(table).metrics
    assert (voided[SID].value, voided["non_positive_spectra"].value) == (None, 2)
    assert "a prediction has a band" in voided[SID].reason
    assert voided["rmse"].value > 0


def test_gasoline_by_band(reference, oracle):
    truth = pd.read_csv(reference / "oracles" / "gasoline_spectra.csv", dtype=str)[50:]
    rebuilt = pd.read_csv(reference / "oracles" / "gasoline_pca3_test.csv", dtype=str)
    rebuilt.columns = rebuilt.columns.str.replace("nm_", "hat_")
    result = evaluate(rebuilt, reference=truth, id="id", radiometric_unit="log(1/R)")
    bands, expected = result.tables["feature_errors"], oracle("gasoline", "pca3.test")
    assert list(bands.wavelength) == list(range(900, 1701, 2))
    assert np.sqrt((bands.rmse**2).mean()) == pytest.approx(expected["rmse"], rel=1e-9)
    assert result.metrics["bias"].value == pytest.approx(expected["bias"], rel=1e-9)


@pytest.mark.parametrize(
    ("options", "axis", "order"),
    [
        ({}, [450.5, 700, 1000], [1, 2, 0]),
        (MATRICES | {"wavelengths": np.array([3, 1, 2])}, [1, 2, 3], [1, 2, 0]),
        (MATRICES | {"wavelength_range": "900:700"}, [700, 800, 900], [2, 1, 0]),
    ],
)
def test_bands_are_listed_by_wavelength(options, axis, order):
    table = synthetic()
    result = evaluate(table, **options)
    bands = result.tables["feature_errors"]
    assert list(bands.wavelength) == list(bands.feature.astype(float)) == axis
    np.testing.assert_allclose(bands.bias, (table["p"] - table["t"]).mean(axis=0)[order])
    shown = result.tables["extreme_rows"][:3]
    assert list(shown.truth) == list(table["t"][shown.row[0] - 1, order])


def test_calibrations_may_differ():
    details = evaluate(
        synthetic(),
        radiometric_unit="W/(m2  sr nm)",
        prediction_radiometric_unit="W/(m2 sr nm) ",
        truth_calibration="monday",
        prediction_calibration="friday",
    ).summary.details
    assert details["radiometric_unit"] == "W/(m2 sr nm)"
    assert (details["truth_calibration"], details["prediction_calibration"]) == ("monday", "friday")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radiometric_unit": None}, "Declare what the spectra measure"),
        (dict.fromkeys(["radiometric_unit", "prediction_radiometric_unit"], "Unknown"), "Declare"),
        ({"prediction_radiometric_unit": "radiance"}, "'reflectance', and the prediction 'radi"),
        ({"radiometric_unit": "mW", "prediction_radiometric_unit": "MW"}, "Convert one"),
        ({"prediction_space": "snv"}, "space"),
        (MATRICES, "A matrix names no wavelengths"),
        ({"truth": "nm*", "prediction": "hat*"}, "'_1000'.* are not all wavelengths"),
        ({"wavelengths": [1, 2]}, "2 wavelengths for 3 bands"),
        ({"wavelengths": [1, 2, 2]}, "Several bands have the wavelength 2"),
        ({"wavelengths": [0, 1, 2]}, "wavelengths"),
        ({"wavelength_range": "400-700"}, "first and the last"),
        ({"wavelength_range": "1:3", "wavelengths": [1, 2, 3]}, "Give one of them"),
        ({"protocol": "protocol.txt"}, "no .json file"),
        ({"compare_protocol": {}}, "Give that too"),
    ],
)
def test_refused(options, message):
    with pytest.raises(heldout.InputError, match=message):
        evaluate(synthetic(), **options)


def test_parts_give_what_the_whole_table_does(tmp_path):
    frame = pd.DataFrame({name: x for name, x in synthetic().items() if x.ndim == 1})
    frame.loc[30, "nm_700"] = 0
    for start in (0, 15, 30):
        frame[start : start + 15].to_parquet(tmp_path / f"{start}.parquet", index=False)
    parts, whole = evaluate(tmp_path), evaluate(frame)
    for key, expected in whole.metrics.items():
        found = parts.metrics[key]
        assert found.value == pytest.approx(expected.value, rel=1e-9), key
        assert found.high == (expected.high and pytest.approx(expected.high, rel=0.01)), key
    pd.testing.assert_frame_equal(parts.tables["feature_errors"], whole.tables["feature_errors"])
