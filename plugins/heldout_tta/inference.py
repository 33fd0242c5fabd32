"""Run a model on every view of arrays, a folder or a tar archive."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, get_args

import attrs
import numpy as np

from heldout.plugin import Array, InputError, canonical, listing, track
from heldout_images import Images, decode, policy_of, training_policy
from heldout_tta.batches import Channels, batches, find_channels, is_tensor, transformed
from heldout_tta.models import Framework, Output, calling, checked, is_module
from heldout_tta.orientations import views
from heldout_tta.scores import ViewScores

Progress = Callable[[int, int | None], object]


def predict(
    model: Any,
    images: Any,
    *,
    output: Output | None = None,
    enabled: bool = True,
    rotations: bool = False,
    horizontal_flip: bool = False,
    vertical_flip: bool = False,
    classes: Sequence[Any] | None = None,
    ids: Sequence[Any] | None = None,
    policy: str | None = None,
    checkpoint: Mapping[str, Any] | None = None,
    transform: Callable[[Array], Any] | None = None,
    channels: Channels | None = None,
    framework: Framework | None = None,
    batch_size: int = 64,
    progress: bool | Progress = False,
) -> ViewScores:
    """Score each view of each image.

    Parameters:
        model: A function or PyTorch module, from a batch of images to their outputs. Or a fit
            from `heldout.load_fit`, which brings its own output, classes, threshold and policy.
        images: An array, a tensor, a list of either, the path of a folder or tar, or an `Images`.
        output: What the model gives: "logits" or "probabilities".
        enabled: False scores the original view alone.
        rotations, horizontal_flip, vertical_flip: Which views to add.
        classes: Their names, in the order of the model's outputs.
        ids: The names of images that are given as arrays.
        policy, checkpoint: The decoding policy for files, or the metadata that records it.
        transform: Applied to each image before its views are made.
        channels: "first" or "last".
        framework: What the model takes, "numpy" or "torch", where that is not evident.
        batch_size: Images per call of the model.
        progress: Whether, or to what, to report the images done.

    >>> images = np.zeros((3, 4, 4))
    >>> predict(lambda x: np.zeros(len(x)), images, output="logits", rotations=True).views
    ['original', 'rot90', 'rot180', 'rot270']
    """
    defaults = {}
    if hasattr(model, "image_probabilities"):
        own = model.decoding
        if policy not in (None, own) or output == "logits":
            raise InputError(
                f"This fit gives probabilities, and decodes by {own}. Leave those out."
            )
        facts = model.contract.facts
        classes, policy, output = facts.get("classes"), own, "probabilities"
        if (positive := facts.get("positive")) is not None:
            defaults = {"positive": facts["classes"][positive], "threshold": facts["threshold"]}
        model, framework = model.image_probabilities, "numpy"
    _check(model, output, framework, batch_size)
    assert output is not None
    chosen = views(rotations, horizontal_flip, vertical_flip) if enabled else views()
    source = _open(images, ids, policy, checkpoint, channels)
    framework = framework or (
        "torch" if is_module(getattr(model, "__self__", model)) or source.tensors else "numpy"
    )
    pixels = transformed(source.images, transform, source.channels) if transform else source.images
    names, outputs = list[str](), list[Array]()
    with calling(model, framework, source.channels) as call, _reporting(progress) as report:
        for batch in track(batches(pixels, batch_size), "Scoring batches"):
            axes = (2, 3) if batch.pixels.ndim == 4 and source.channels == "first" else (1, 2)
            results = [
                checked(call(view.apply(batch.pixels, axes)), batch.names, output, view.name)
                for view in chosen
            ]
            widths = {values.shape[-1] for values in (*outputs[:1], *results)}
            if len(widths) > 1:
                raise InputError(
                    f"The model gave {min(widths)} and then {max(widths)} outputs per image, near "
                    f"image {batch.names[0]}. Return the same number for every image and view."
                )
            if not outputs:
                classes = _classes(classes, widths.pop())
            names += batch.names
            outputs.append(np.stack(results, axis=1))
            report(len(names), source.total())
    return ViewScores(
        ids=names,
        views=[view.name for view in chosen],
        values=np.concatenate(outputs),
        output=output,
        classes=list(classes or ()),
        id_column=source.id_column,
        decoding=source.policy,
        defaults=defaults,
    )


def _check(model: Any, output: str | None, framework: str | None, batch_size: int) -> None:
    if not callable(model):
        raise InputError("The model cannot be called. Give a function of a batch of images.")
    if output not in get_args(Output):
        raise InputError(f"output is 'logits' or 'probabilities', not {output!r}.")
    if framework not in (None, *get_args(Framework)):
        raise InputError(f"framework is 'numpy' or 'torch', not {framework!r}.")
    if not isinstance(batch_size, int | np.integer) or batch_size < 1:
        raise InputError(f"batch_size is a whole number from 1 up, not {batch_size!r}.")


def _classes(declared: Sequence[Any] | None, width: int) -> list[str]:
    needed = max(width, 2)
    names = [canonical(str(name)) for name in (range(needed) if declared is None else declared)]
    if len(set(names)) != needed or len(names) != needed:
        raise InputError(
            f"The model tells {needed} classes apart, but classes lists {listing(names)}. "
            "Name each once, in the order of the model's outputs."
        )
    return names


@attrs.frozen
class _Source:
    images: Iterable[tuple[str, Any]]
    total: Callable[[], int | None]
    policy: str | None
    id_column: str
    channels: Channels
    tensors: bool = False


def _open(
    images: Any,
    ids: Sequence[Any] | None,
    policy: str | None,
    checkpoint: Mapping[str, Any] | None,
    channels: Channels | None,
) -> _Source:
    stored = isinstance(images, str | os.PathLike) or hasattr(images, "read")
    if stored or policy or checkpoint is not None:
        policy = training_policy(checkpoint=checkpoint, requested=policy)
    if stored and policy:
        images = Images(images, policy)
    if isinstance(images, Images):
        if policy not in (None, policy_of(images)):
            raise InputError(
                f"The decoding policies disagree: the model needs {policy}, but the images are "
                f"decoded with {policy_of(images)}. Open them with the model's policy."
            )
        if ids is not None or channels == "first":
            raise InputError(
                "Files are named by their paths, channels last. Drop ids and channels."
            )
        return _Source(images, lambda: images.total, policy_of(images), "path", "last")
    if not (hasattr(images, "shape") or isinstance(images, Sequence)):
        raise InputError(
            f"A {type(images).__name__} is not a set of images. Give an array, a tensor, a list, "
            "or the path of a folder or tar archive."
        )
    channels = find_channels(images, channels)
    names = _names(ids, len(images))
    pairs = (
        (name, _pixels(name, image, policy)) for name, image in zip(names, images, strict=True)
    )
    return _Source(pairs, lambda: len(names), policy, "id", channels, is_tensor(images[0]))


def _pixels(name: str, image: Any, policy: str | None) -> Any:
    """A Pillow image is not decoded yet, so the policy that the bundle will record must apply."""
    if not hasattr(image, "getbands"):
        return image
    if policy:
        return decode(image, policy)
    if "P" in image.getbands():
        raise InputError(f"Image {name} holds palette indices, not colours. Name a policy.")
    return image


def _names(ids: Sequence[Any] | None, count: int) -> list[str]:
    if not count:
        raise InputError("There are no images. Give at least one.")
    names = list(map(str, range(count) if ids is None else np.asarray(ids, object).tolist()))
    if len(names) != count:
        raise InputError(f"ids has {len(names):,} entries for {count:,} images. Give one for each.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"ids repeats {listing(repeated)}. Give each image its own.")
    return names


@contextmanager
def _reporting(progress: bool | Progress) -> Iterator[Progress]:
    if progress is not True:
        yield progress or (lambda done, total: None)
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True)) as bar:
        task = bar.add_task("Scoring images", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
