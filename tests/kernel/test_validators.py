"""jsonschema-rs goes first only because it is quick. It must accept what jsonschema does."""

import copy
import json
from types import SimpleNamespace

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heldout
from freeze_bundles import FROZEN
from heldout.plugin import Schema, registry

PATHS = sorted(
    [*FROZEN.glob("*/classification/*.json"), *FROZEN.parent.glob("*_extras/*/[sf]*/*.json")]
)
DOCUMENTS = [json.loads(path.read_text()) for path in PATHS]
ODD = st.sampled_from(
    [None, True, 0, -1, 1.0, 1.5, 2**70, "", "passed", "é", [], [None], {}, {"a": 1}]
)


@settings(max_examples=150)
@given(st.sampled_from(range(len(DOCUMENTS))), st.data())
def test_the_two_agree_on_edited_documents(number, data):
    document = place = copy.deepcopy(DOCUMENTS[number])
    schema = registry().get("schema", document["schema"])
    assert schema.validator.accepts_quickly(document)
    while True:
        key = data.draw(
            st.sampled_from(list(place) if isinstance(place, dict) else range(len(place)))
        )
        if not (
            place[key] and isinstance(place[key], dict | list) and data.draw(st.integers(0, 5))
        ):
            break
        place = place[key]
    if data.draw(st.booleans()):
        place[key] = data.draw(ODD)
    else:
        del place[key]
    of_record = jsonschema.Draft202012Validator(schema.definition).is_valid(document)
    assert schema.validator.accepts_quickly(document) == of_record
    assert (not list(schema.validator.faults(document))) == of_record


@pytest.mark.parametrize("schema", registry().all("schema"), ids=lambda schema: schema.key)
def test_every_registered_schema_is_one(schema):
    jsonschema.Draft202012Validator.check_schema(schema.definition)


def test_a_faulty_schema_is_refused_when_it_is_registered():
    faulty = heldout.hookimpl(lambda: [Schema("ruler", 1, source={"type": "numbr"})])
    with (
        pytest.raises(heldout.PluginError, match=r"'ruler/1' is no valid JSON Schema: at \$\.type"),
        heldout.using(SimpleNamespace(heldout_schemas=faulty)),
    ):
        pass
