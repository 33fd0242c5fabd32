"""Every hook. Each fires once, when the registry is first used, and returns a list."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from heldout.design.names import Augmentation, Naming
    from heldout.kernel.decoder import Decoder
    from heldout.kernel.estimator import Estimator
    from heldout.kernel.foreign import Format
    from heldout.kernel.metric import Metric
    from heldout.kernel.schema import Schema
    from heldout.kernel.splitter import Splitter
    from heldout.kernel.task import Task
    from heldout.kernel.transform import Transform

hookspec = pluggy.HookspecMarker("heldout")
hookimpl = pluggy.HookimplMarker("heldout")


@hookspec
def heldout_tasks() -> Iterable[Task[Any]]:
    """Task types. Each becomes `heldout evaluate NAME`, with flags from its options class."""
    return ()


@hookspec
def heldout_metrics() -> Iterable[Metric]:
    """Metrics. Each is computed in every evaluation of its task that has what it needs."""
    return ()


@hookspec
def heldout_splitters() -> Iterable[Splitter]:
    """Splitters, for `heldout split` and training runs."""
    return ()


@hookspec
def heldout_calibrators() -> Iterable[Transform]:
    """Calibrators, chosen by the `calibrate` option."""
    return ()


@hookspec
def heldout_decoders() -> Iterable[Decoder]:
    """Image decoding policies."""
    return ()


@hookspec
def heldout_augmentations() -> Iterable[Augmentation]:
    """The endings of file names that mark augmented copies, which join the original's unit."""
    return ()


@hookspec
def heldout_namings() -> Iterable[Naming]:
    """Other tools' ways of naming files, chosen by the `identities` option."""
    return ()


@hookspec
def heldout_estimators() -> Iterable[Estimator]:
    """Models and recipe steps that a training config can name."""
    return ()


@hookspec
def heldout_schemas() -> Iterable[Schema]:
    """Every version of each JSON document that the plugin stores."""
    return ()


@hookspec
def heldout_formats() -> Iterable[Format]:
    """Other tools' bundle formats, for `load`, `validate` and `export`."""
    return ()
