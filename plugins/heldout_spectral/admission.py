"""What follows from a protocol. Admission checks declarations: it runs and qualifies nothing."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any, Literal

import attrs

from heldout.plugin import InputError, Schema, from_json, listing, structure, unstructure, user_path
from heldout_spectral.protocol import Lane, Protocol

_MUST_MATCH = (
    "program",
    "rule",
    "dataset_revision",
    "reference_revision",
    "source_cases",
    "roi_ids",
    "input_track",
    "context_budget",
    "target_access",
)
_EXPOSURE = ("pretraining_overlap", "prior_outcome_access")


@attrs.frozen
class LaneState:
    lane: Lane
    state: Literal["eligible_requires_execution", "blocked_unqualified"]


@attrs.frozen(kw_only=True)
class Comparability:
    protocol_sha256: str
    """Of the other protocol."""
    unequal_exposure: tuple[str, ...]
    """The fields in which the two differ that may favour one of them."""


@attrs.frozen(kw_only=True)
class Admission:
    """What `admit` concludes from a protocol. It checks declarations, and qualifies no science.

    >>> attrs.fields(Admission).execution.default
    'not_run'
    """

    protocol: Protocol
    protocol_sha256: str
    target_role: Literal["eligible_prospective_target", "development_or_overlap_unresolved"]
    reasons: tuple[str, ...]
    """Why the cohort is no prospective target."""
    lanes: tuple[LaneState, ...]
    comparison: Comparability | None
    execution: Literal["not_run"] = "not_run"
    scientific_qualification: Literal[False] = False


PROTOCOL = Schema.shipped("protocol", 1, Protocol)
SCHEMAS = [PROTOCOL, Schema.shipped("protocol_admission", 1, Admission)]


def admit(protocol: Any, compare: Any = None) -> Admission:
    """Admit a benchmark protocol, or raise an InputError that lists its faults.

    Parameters:
        protocol: A path, a mapping or a Protocol.
        compare: Another study's, which must match.

    >>> protocol = {
    ...     "program": "Spectralverse", "license_admitted": True, "cohort": "HeiPor",
    ...     "role": "primary_anatomy", "dataset_revision": "1", "reference_revision": "1",
    ...     "source_cases": ["case1"], "roi_ids": ["roi1"], "context_budget": 1,
    ...     "input_track": "native_spectral", "pretraining_overlap": "unknown",
    ...     "target_access": "none", "prior_outcome_access": False,
    ...     "capabilities": [
    ...         {"model_id": "pca", "task": "spectral", "platform": "cpu", "evidence": "run-7",
    ...          "qualified": True}
    ...     ],
    ... }
    >>> admit(protocol).target_role
    'development_or_overlap_unresolved'
    """
    admitted = _read(protocol)
    obstacles = {
        f"the cohort {admitted.cohort} serves development only": not admitted.rule.may_be_target,
        "its outcomes were seen before": admitted.prior_outcome_access,
        f"overlap with pretraining is {admitted.pretraining_overlap}": (
            admitted.pretraining_overlap != "none_verified"
        ),
        f"there was {admitted.target_access} access to the target": admitted.target_access
        != "none",
    }
    reasons = tuple(reason for reason, holds in obstacles.items() if holds)
    return Admission(
        protocol=admitted,
        protocol_sha256=_digest(admitted),
        target_role="development_or_overlap_unresolved"
        if reasons
        else "eligible_prospective_target",
        reasons=reasons,
        lanes=tuple(
            LaneState(
                lane, "eligible_requires_execution" if lane.qualified else "blocked_unqualified"
            )
            for lane in admitted.capabilities
        ),
        comparison=None
        if compare is None
        else _compare(admitted, _read(compare, "compare_protocol")),
    )


def _read(given: Any, source: str = "protocol") -> Protocol:
    if isinstance(given, str | os.PathLike):
        source = os.fspath(given)
        try:
            given = from_json(user_path(source).read_bytes(), source)
        except OSError as error:
            raise InputError(
                f"{source} cannot be read: {error.strerror}. Check the path."
            ) from None
    if isinstance(given, Protocol):
        return given
    if not isinstance(given, Mapping) or given.get("schema", PROTOCOL.key) != PROTOCOL.key:
        raise InputError(f"{source} is another kind of document. Give a {PROTOCOL.key}.")
    # hypermodR has a version in place of a schema.
    if str(version := given.get("version", "1")) != "1":
        raise InputError(f"{source} has the version {version!r}. Only version '1' can be admitted.")
    fields = {key: given[key] for key in given if key not in ("schema", "version")}
    return structure(fields, Protocol, source)


def _compare(protocol: Protocol, other: Protocol) -> Comparability:
    def unequal(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if getattr(protocol, name) != getattr(other, name))

    if apart := unequal(_MUST_MATCH):
        names = listing(("cohort" if name == "rule" else name for name in apart), len(apart))
        raise InputError(
            f"The two protocols differ in {names}, so their results cannot be compared. "
            "Run both studies on the same cases, in the same order and under the same terms."
        )
    return Comparability(protocol_sha256=_digest(other), unequal_exposure=unequal(_EXPOSURE))


def _digest(protocol: Protocol) -> str:
    text = json.dumps(unstructure(protocol), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
