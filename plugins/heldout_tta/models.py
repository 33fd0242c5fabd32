"""Call a NumPy or PyTorch model on a batch, and check what it gives."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Literal

import numpy as np

from heldout.plugin import Array, InputError
from heldout_tta.batches import Channels, as_array

Output = Literal["logits", "probabilities"]
Framework = Literal["numpy", "torch"]


def is_module(model: Any) -> bool:
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    return torch is not None and isinstance(model, torch.nn.Module)


@contextmanager
def calling(
    model: Any, framework: Framework, channels: Channels
) -> Iterator[Callable[[Array], Any]]:
    """A function of one batch. The model gets a copy, which it may change."""
    if framework == "numpy":
        yield lambda pixels: model(pixels.copy())
        return
    torch = import_module("torch")
    modes = {part: part.training for part in model.modules()} if is_module(model) else {}
    weights = (
        [weight for weight in model.parameters() if weight.is_floating_point()] if modes else []
    )
    like = weights[0] if weights else torch.zeros(0)

    def call(pixels: Array) -> Any:
        if pixels.ndim == 3:
            pixels = pixels[:, None]
        elif channels == "last":
            pixels = np.moveaxis(pixels, 3, 1)
        tensor = torch.from_numpy(pixels.copy()).to(like.device, like.dtype)
        return model(tensor / 255 if pixels.dtype == np.uint8 else tensor)

    if modes:
        model.eval()
    try:
        with torch.inference_mode():
            yield call
    finally:
        for part, training in modes.items():
            part.training = training


def checked(result: Any, names: list[str], output: Output, view: str) -> Array:
    """A model's result for one view of a batch, as images × outputs."""
    expected = f"Return one array of {len(names)} rows, with one value or one for each class."
    try:
        values = np.array(as_array(result), float)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"The model gave a {type(result).__name__}. {expected}") from None
    if values.ndim not in (1, 2) or len(values) != len(names) or not values.size:
        raise InputError(f"The model gave the shape {values.shape}. {expected}")
    values = values.reshape(len(names), -1)
    faults = {"is not finite. Check the model and its input": ~np.isfinite(values)}
    if output == "probabilities":
        problem = "is not a probability. Declare logits with output='logits'"
        faults[problem] = (values < 0) | (values > 1 + 1e-6)
    for problem, bad in faults.items():
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise InputError(
                f"Image {names[row]}, view {view}: the model's output {values[row, column]:.6g} "
                f"{problem}."
            )
    return values
