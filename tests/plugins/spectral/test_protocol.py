import json
from itertools import product

import pytest

import heldout
from heldout.plugin import from_json, to_json
from heldout_spectral import admit

LANE = {"model_id": "m", "task": "spectral", "platform": "cpu", "evidence": "e", "qualified": True}
PROTOCOL = {
    "schema": "protocol/1",
    "program": "Spectralverse",
    "rules": [],
    "license_admitted": True,
    "cohort": "HeiPor",
    "role": "primary_anatomy",
    "person_grouping_verified": False,
    "dataset_revision": "d1",
    "reference_revision": "r1",
    "source_cases": ["a", "b"],
    "roi_ids": ["1", "2"],
    "context_budget": 1,
    "input_track": "native_spectral",
    "pretraining_overlap": "none_verified",
    "target_access": "none",
    "prior_outcome_access": False,
    "capabilities": [LANE, LANE | {"platform": "gpu", "qualified": False}],
}
XENO = {"cohort": "xeno", "role": "development_species_perfusion"}
HUMAN = {"cohort": "ManU", "role": "human_admission", "person_grouping_verified": True}
RULE = {"cohort": "leaves", "role": "trial", "may_be_target": True, "needs_person_grouping": False}
OWN = {"program": "Orchard", "cohort": "leaves", "role": "trial", "rules": [RULE]}


def test_a_target_is_prospective_only_if_wholly_unseen():
    overlaps, accesses = ("none_verified", "known", "unknown"), ("none", "unlabelled", "labelled")
    for cohort, overlap, access, prior in product(
        ({}, XENO, HUMAN, OWN), overlaps, accesses, (False, True)
    ):
        seen = {
            "pretraining_overlap": overlap,
            "target_access": access,
            "prior_outcome_access": prior,
        }
        found = admit(PROTOCOL | cohort | seen)
        unseen = cohort is not XENO and (overlap, access, prior) == ("none_verified", "none", False)
        role = "eligible_prospective_target" if unseen else "development_or_overlap_unresolved"
        assert (found.target_role, not found.reasons) == (role, unseen)
        assert (found.execution, found.scientific_qualification) == ("not_run", False)


def test_lane_states():
    states = [lane.state for lane in admit(PROTOCOL).lanes]
    assert states == ["eligible_requires_execution", "blocked_unqualified"]


def test_the_hash_follows_content_and_not_key_order():
    digest = admit(PROTOCOL).protocol_sha256
    assert admit(dict(reversed(PROTOCOL.items()))).protocol_sha256 == digest
    assert admit(PROTOCOL | {"context_budget": 2}).protocol_sha256 != digest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"license_admitted": False}, "license_admitted: it must be true"),
        ({"license_admitted": "true"}, "expected true or false"),
        ({"program": "Other"}, "Give its rules"),
        ({"cohort": "Heipor"}, "Did you mean 'HeiPor'"),
        ({"role": "human_admission"}, "has the role 'primary_anatomy'"),
        (HUMAN | {"person_grouping_verified": False}, "person_grouping_verified"),
        (OWN | {"program": "spectralverse"}, "has fixed rules"),
        (OWN | {"rules": [RULE, RULE]}, "listed twice"),
        ({"dataset_revision": " ", "roi_ids": []}, "dataset_revision: it is blank.*roi_ids"),
        ({"source_cases": ["a", "a"]}, "repeats 'a'"),
        ({"context_budget": 0}, "context_budget"),
        ({"context_budget": 1.5}, "whole number"),
        ({"input_track": "rgb"}, "native_spectral"),
        ({"capabilities": []}, "no lane"),
        ({"capabilities": [LANE | {"evidence": ""}]}, r"capabilities\[0\].evidence"),
        ({"schema": "summary/1"}, "another kind of document"),
    ],
)
def test_not_admitted(change, message):
    with pytest.raises(heldout.InputError, match=message):
        admit(PROTOCOL | change)
    with pytest.raises(heldout.InputError, match=message):
        admit(PROTOCOL, PROTOCOL | change)


@pytest.mark.parametrize(
    "change",
    [
        XENO,
        {"dataset_revision": "d2"},
        {"reference_revision": "r2"},
        {"source_cases": ["b", "a"]},
        {"roi_ids": ["1"]},
        {"input_track": "auxiliary_rendering"},
        {"context_budget": 2},
        {"target_access": "labelled"},
    ],
)
def test_protocols_that_cannot_be_compared(change):
    with pytest.raises(heldout.InputError, match=f"differ in '{next(iter(change))}', so"):
        admit(PROTOCOL, PROTOCOL | change)


def test_unequal_exposure_is_stated():
    assert admit(PROTOCOL, PROTOCOL | {"capabilities": [LANE]}).comparison.unequal_exposure == ()
    exposed = admit(PROTOCOL, PROTOCOL | {"pretraining_overlap": "known"})
    assert exposed.comparison.unequal_exposure == ("pretraining_overlap",)


def test_no_document_can_claim_qualification():
    text = to_json(admit(PROTOCOL))
    assert from_json(text, "admission") == admit(PROTOCOL)
    claim = json.dumps(json.loads(text) | {"scientific_qualification": True})
    with pytest.raises(heldout.BundleError, match="scientific_qualification"):
        from_json(claim, "admission")


def test_validate_applies_the_cohort_rules(cli, tmp_path):
    path = tmp_path / "protocol.json"
    with pytest.raises(heldout.InputError, match="cannot be read"):
        admit(path)
    path.write_text(json.dumps(PROTOCOL))
    cli("validate", path)
    assert admit(path) == admit(PROTOCOL)
    path.write_text(json.dumps(PROTOCOL | {"role": "human_admission"}))
    assert "primary_anatomy" in cli("validate", path, status=1).output


def test_a_bundle_keeps_the_admission(cli, tmp_path):
    other = PROTOCOL | {"prior_outcome_access": True}
    (tmp_path / "ours.json").write_text(json.dumps(PROTOCOL))
    (tmp_path / "theirs.json").write_text(json.dumps(other))
    (tmp_path / "t.csv").write_text("nm_1,nm_2,hat_1,hat_2\n1,2,1,3\n2,1,2,2\n")
    (tmp_path / "run.toml").write_text(
        'task = "spectral"\ntable = "t.csv"\ntruth = "nm_*"\nprediction = "hat_*"\nout = "b"\n'
        'radiometric_unit = "counts"\nprotocol = "ours.json"\ncompare_protocol = "theirs.json"\n'
    )
    cli("run", tmp_path / "run.toml")
    (tmp_path / "ours.json").unlink()
    loaded = heldout.load(tmp_path / "b")
    assert loaded.documents["protocol_admission"] == admit(PROTOCOL, other)
    assert {"PROTOCOL_ADMITTED", "PROTOCOL_EXPOSURE_DIFFERS"} <= {x.code for x in loaded.findings}
    cli("validate", tmp_path / "b", "--recompute")


def test_hypermodrs_version_key_is_accepted_and_checked():
    theirs = {key: value for key, value in PROTOCOL.items() if key not in ("schema", "rules")}
    for version in ("1", 1):
        assert admit(theirs | {"version": version}) == admit(PROTOCOL)
    for version in ("2", True, None):
        with pytest.raises(heldout.InputError, match=r"version .* Only version '1'"):
            admit(theirs | {"version": version})
