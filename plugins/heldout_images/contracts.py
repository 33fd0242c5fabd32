"""Keep the decoding policy the same from training to prediction."""

import warnings
from collections.abc import Mapping
from typing import Any

from heldout.plugin import InputError, registry
from heldout_images.markers import DecodingNotice
from heldout_images.policies import DECLARED, STORED

_RECORD, _KEY = "preprocessing", "crop_loading_policy"


def checkpoint_policy(metadata: Mapping[str, Any]) -> str:
    """The policy that a checkpoint's `metadata` records. With none, the stored one and a notice.

    >>> checkpoint_policy({"preprocessing": {"crop_loading_policy": "declared_uint8_v1"}})
    'declared_uint8_v1'
    """
    if (recorded := _preprocessing(metadata).get(_KEY)) is not None:
        return _known(recorded)
    warnings.warn(
        f"The checkpoint has no {_RECORD}.{_KEY}, so its images are decoded with {STORED}: "
        "channels stay in their stored order, and 16-bit grey is clipped at 255. "
        f"To use {DECLARED}, train and evaluate a new model.",
        DecodingNotice,
        stacklevel=2,
    )
    return STORED


def record_policy(metadata: Mapping[str, Any], policy: str = DECLARED) -> dict[str, Any]:
    """A copy of a checkpoint's `metadata` that records the `policy`. No other record is replaced.

    >>> record_policy({})
    {'preprocessing': {'crop_loading_policy': 'declared_uint8_v1'}}
    """
    preprocessing = _preprocessing(metadata)
    _agree({"the metadata": preprocessing.get(_KEY), "the new record": policy})
    return {**metadata, _RECORD: {**preprocessing, _KEY: _known(policy)}}


def policy_of(data: Any) -> str | None:
    """The policy of some `data`; None if it is unknown.

    That is a loader or data set, seen through its `dataset` or `datasets`, or a policy's name.

    >>> from heldout_images import Images
    >>> policy_of(Images(".", "stored_pil_v1"))
    'stored_pil_v1'
    """
    if isinstance(data, str):
        return _known(data)
    if (policy_name := getattr(data, _KEY, None)) is not None:
        return _known(policy_name)
    if hasattr(data, "dataset"):
        return policy_of(data.dataset)
    parts = {
        f"data set {number}": policy_of(part)
        for number, part in enumerate(getattr(data, "datasets", ()), 1)
    }
    unknown = [part for part, policy in parts.items() if policy is None]
    if (policy := _agree(parts)) and unknown:
        raise InputError(
            f"Combined data sets use {policy}, but {unknown[0]} records no policy. "
            f"Decode it in the same way, and give it a {_KEY}."
        )
    return policy


def training_policy(
    training: Any = None,
    validation: Any = None,
    *,
    checkpoint: Mapping[str, Any] | None = None,
    requested: str | None = None,
) -> str:
    """The policy for a training run: the one that all agree on, or for new work the declared one.

    Parameters:
        training, validation: Loaders or data sets.
        checkpoint: The metadata of a model to resume or fine-tune.
        requested: A policy's name.

    >>> training_policy()
    'declared_uint8_v1'
    """
    policies = {
        "the checkpoint": None if checkpoint is None else checkpoint_policy(checkpoint),
        "the request": requested,
        "the training data": policy_of(training),
        "the validation data": policy_of(validation),
    }
    return _agree(policies) or DECLARED


def shared_policy(*models: Mapping[str, Any] | str) -> str:
    """The one policy of `models` to fuse, or of a student and its teachers: metadata or names.

    >>> shared_policy("stored_pil_v1", "stored_pil_v1")
    'stored_pil_v1'
    """
    policies = {
        f"model {number}": model if isinstance(model, str) else checkpoint_policy(model)
        for number, model in enumerate(models, 1)
    }
    if (policy := _agree(policies)) is None:
        raise InputError("No model was given. Give each model's metadata.")
    return policy


def _agree(policies: Mapping[str, str | None]) -> str | None:
    """The policy of all that have one."""
    known = [(user, _known(policy)) for user, policy in policies.items() if policy is not None]
    for user, policy in known[1:]:
        if policy != known[0][1]:
            raise InputError(
                f"The decoding policies disagree: {known[0][0]} has {known[0][1]}, but {user} has "
                f"{policy}. A model must see the pixels it was trained on: use one policy for all, "
                "and retrain a model to change its own."
            )
    return known[0][1] if known else None


def _known(policy: object) -> str:
    return str(registry().get("decoder", str(policy)).name)


def _preprocessing(metadata: Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(metadata, Mapping):
        raise InputError(
            f"A {type(metadata).__name__} is not a checkpoint's metadata. Load the checkpoint, and "
            f"give the mapping that holds its {_RECORD!r}."
        )
    if not isinstance(record := metadata.get(_RECORD) or {}, Mapping):
        raise InputError(f"The checkpoint's {_RECORD!r} is not a mapping. Put {_KEY!r} in one.")
    return record
