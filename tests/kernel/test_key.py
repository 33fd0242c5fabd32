import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import heldout
from bundle_edits import checked
from freeze_extras import steaks
from heldout.kernel.key import Key, find, spell
from synthetic import classify

CALIBRATED = {"fold": "fold", "calibrate": "temperature"}


def test_a_class_called_raw_is_not_the_uncalibrated_variant(tmp_path):
    table = steaks(300)
    result = classify(table, **CALIBRATED, report=False)
    rows, classes = result.predictions, ["done", "medium", "raw"]
    folds, raw = [x for _, x in rows.groupby("fold")], [f"p_{x}" for x in classes]
    own = sum(roc_auc_score(x["y"] == "raw", x["calibrated_raw"]) for x in folds) / 3
    macro = sum(roc_auc_score(x["y"], x[raw], multi_class="ovr") for x in folds) / 3
    assert result.metrics["roc_auc[raw]"].value == pytest.approx(own)
    assert result.metrics["roc_auc@raw"].value == pytest.approx(macro)
    assert "log_loss[raw]" in result.metrics
    assert not result.tables["metrics"].duplicated(["scope", "group", "metric"]).any()
    assert checked(heldout.save(result, tmp_path / "b"), recompute=True).problems == ()


def test_gates_and_comparisons_tell_the_two_apart():
    gates = ["roc_auc[raw] > 0", "roc_auc@raw > 0", "log_loss@raw > 0"]
    result = classify(steaks(300), **CALIBRATED, id="id", require=gates)
    values = [result.metrics[x].value for x in ("roc_auc[raw]", "roc_auc@raw", "log_loss[raw]")]
    assert [gate.value for gate in result.summary.gates] == values
    gap = heldout.compare(result, classify(steaks(300), fold="fold", id="id"))
    assert gap.differences["roc_auc[raw]"].value == pytest.approx(
        values[0] - result.metrics["roc_auc[raw,raw]"].value
    )


WORDS = st.sampled_from(["", "raw", "a", "a,b", "x]", "@raw", "=", "*"])
KEYS = st.builds(
    Key,
    st.sampled_from(["auc", "f_beta"]),
    st.sampled_from([(), (("beta", "2"),), (("beta", "0.5"), ("k", "3"))]),
    st.just(""),
    WORDS,
    st.sampled_from(["", "raw"]),
)


@given(st.lists(KEYS, unique=True))
def test_each_key_gets_a_text_that_finds_it_alone(keys):
    spelled = spell(keys)
    assert list(spelled.values()) == keys
    assert all(find(text, spelled) == [text] for text in spelled)


def test_parameters_are_keyed_as_written_without_spaces():
    assert str(Key.parse(" f_beta( beta = 2.0 , k=3 )[a b] ")) == "f_beta(beta=2.0,k=3)[a b]"


@pytest.mark.parametrize("text", ["", "2x", "f(beta)", "f(=2)", "f[a", "f g"])
def test_text_that_is_no_key_is_refused(text):
    with pytest.raises(heldout.InputError, match="names no metric"):
        Key.parse(text)
