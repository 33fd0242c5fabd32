from types import SimpleNamespace as Thing

import numpy as np
import pytest

import heldout
from heldout import InputError, PluginError
from heldout.plugin import Decoder
from heldout_images import (
    DECLARED,
    STORED,
    DecodingNotice,
    Images,
    checkpoint_policy,
    decode,
    policy_of,
    record_policy,
    shared_policy,
    training_policy,
)

NEW, OLD = record_policy({}), record_policy({}, STORED)
LABELS = {"y": [0, 1, 1], "guess": [0, 1, 0]}


@pytest.mark.parametrize("metadata", [{}, {"preprocessing": None}, {"preprocessing": {"size": 8}}])
def test_no_record_means_the_stored_policy_with_a_notice(metadata):
    with pytest.warns(DecodingNotice, match=STORED):
        assert checkpoint_policy(metadata) == STORED
    with pytest.warns(DecodingNotice):
        assert training_policy(checkpoint=metadata) == STORED


@pytest.mark.filterwarnings("error")
def test_new_work_is_declared_and_resuming_keeps_the_policy():
    assert training_policy() == training_policy(checkpoint=NEW) == DECLARED
    assert training_policy(checkpoint=OLD) == training_policy(requested=STORED) == STORED
    assert shared_policy(OLD, OLD, STORED) == STORED


def test_recording_keeps_the_rest():
    metadata = {"epoch": 3, "preprocessing": {"size": 8}}
    assert record_policy(metadata) == {
        "epoch": 3,
        "preprocessing": {"size": 8, "crop_loading_policy": DECLARED},
    }
    assert metadata["preprocessing"] == {"size": 8}


def test_the_policy_is_found_through_loaders(tmp_path):
    old = Images(tmp_path, STORED)
    assert policy_of(Thing(dataset=Thing(datasets=[old, Thing(dataset=old)]))) == STORED
    assert policy_of(Thing(datasets=[[], []])) is None
    assert training_policy(old, Thing(dataset=[])) == STORED
    with pytest.raises(InputError, match="data set 2 records no policy"):
        policy_of(Thing(datasets=[old, []]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: training_policy(DECLARED, STORED), "training data has .* validation data has"),
        (lambda: training_policy(DECLARED, checkpoint=OLD), "the checkpoint has stored"),
        (lambda: training_policy(checkpoint=OLD, requested=DECLARED), "the request has declared"),
        (lambda: shared_policy(NEW, NEW, OLD), "model 3 has stored"),
        (lambda: policy_of(Thing(datasets=[DECLARED, STORED])), "data set 2 has stored"),
        (lambda: record_policy(OLD, DECLARED), "the metadata has stored"),
        (lambda: checkpoint_policy({"preprocessing": {"crop_loading_policy": "v9"}}), "'v9'"),
        (lambda: checkpoint_policy("model.pth"), "not a checkpoint's metadata"),
    ],
)
def test_disagreement_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_classification_bundle_records_the_policy(tmp_path):
    options = {"truth": "y", "prediction": "guess", "report": False}
    result = heldout.evaluate(LABELS, "classification", decoding=STORED, **options)
    loaded = heldout.load(heldout.save(result, tmp_path / "run"))
    assert loaded.summary.details["decoding"] == loaded.job().options.decoding == STORED
    assert "images" in [plugin.name for plugin in loaded.plugins]
    with pytest.raises(InputError, match="Did you mean 'stored_pil_v1'"):
        heldout.evaluate(LABELS, "classification", decoding="stored_pil", **options)


def test_a_third_party_adds_a_policy(pack, encode, rgb):
    class Plugin:
        @heldout.hookimpl
        def heldout_decoders(self):
            return [
                Decoder("inverted_v1", lambda image, crop_format: 255 - np.asarray(image)),
                Decoder("flat_v1", lambda image, crop_format: np.asarray(image.convert("L"))),
            ]

    with heldout.using(Plugin()):
        policy = checkpoint_policy(record_policy({}, "inverted_v1"))
        decoded = dict(Images(pack("tar", {"a.png": encode(rgb)}), policy))
        np.testing.assert_array_equal(decoded["a.png"], 255 - rgb)
        with pytest.raises(PluginError, match="'flat_v1' must give height × width × 3"):
            decode(encode(rgb), "flat_v1")
