"""Image decoding policies, so that a model sees the same pixels in training and prediction."""

import attrs

from heldout.plugin import Augmentation, Decoder, hookimpl
from heldout_images.contracts import (
    checkpoint_policy,
    policy_of,
    record_policy,
    shared_policy,
    training_policy,
)
from heldout_images.decoding import Crop, Images, decode
from heldout_images.markers import DecodingNotice
from heldout_images.policies import DECLARED, DECODERS, STORED

__all__ = [
    "DECLARED",
    "STORED",
    "Crop",
    "DecodingNotice",
    "Images",
    "checkpoint_policy",
    "decode",
    "policy_of",
    "record_policy",
    "shared_policy",
    "training_policy",
]


@hookimpl
def heldout_decoders() -> list[Decoder]:
    return [attrs.evolve(decoder, read=Images) for decoder in DECODERS]


@hookimpl
def heldout_augmentations() -> list[Augmentation]:
    return [
        Augmentation("augmented", "aug", r"(ment)?\d*"),
        Augmentation("rotated", "rot", "(ate)?(90|180|270)"),
        Augmentation("flipped", "flip", "(ped)?[_-]?[hv]"),
        Augmentation("horizontal", "horizontal"),
        Augmentation("vertical", "vertical"),
    ]
