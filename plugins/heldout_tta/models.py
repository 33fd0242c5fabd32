"""Call a NumPy or PyTorch model on a batch, and check what it gives."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
    owner = getattr(model, "__self__", model)  # of a method such as forward
    with _evaluating(owner):
        if framework == "numpy":
            yield lambda pixels: model(pixels.copy())
            return
        torch = import_module("torch")
        weights = owner.parameters() if is_module(owner) else ()
        like = next((weight for weight in weights if weight.is_floating_point()), torch.zeros(0))

        def call(pixels: Array) -> Any:
            if pixels.ndim == 3:
                pixels = pixels[:, None]
            elif channels == "last":
                pixels = np.moveaxis(pixels, 3, 1)
            tensor = torch.from_numpy(pixels.copy()).to(like.device, like.dtype)
            return model(tensor / 255 if pixels.dtype == np.uint8 else tensor)

        with torch.inference_mode():
            yield call


@contextmanager
def _evaluating(owner: Any) -> Iterator[None]:
    """Turn dropout off in each module that gets called, also from inside a plain function."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    modes: dict[Any, bool] = {}
    thread = threading.get_ident()

    def switch(module: Any, *_: Any) -> None:
        if module in modes or threading.get_ident() != thread:
            return
        # A frozen module has no mode, and an exported one keeps the mode that it was traced in.
        before = {part: getattr(part, "training", False) for part in module.modules()}
        try:
            if any(before.values()):
                module.eval()
        except NotImplementedError:
            _refuse_traced_in_training(module)
            before = dict.fromkeys(before, False)
        modes.update(before | modes)

    if is_module(owner):
        switch(owner)
    hook = torch.nn.modules.module.register_module_forward_pre_hook(switch)
    try:
        yield
    finally:
        hook.remove()
        for part, training in modes.items():  # parents come first, and reset their children
            if getattr(part, "training", False) != training:
                with suppress(NotImplementedError):
                    part.train(training)


def _refuse_traced_in_training(module: Any) -> None:
    for node in getattr(getattr(module, "graph", None), "nodes", ()):
        named = dict(zip((x.name for x in _arguments(node.target)), node.args, strict=False))
        if any((named | dict(node.kwargs)).get(flag) is True for flag in ("train", "training")):
            raise InputError(
                "This model was exported in training mode, so dropout or batch statistics would "
                "blur its views. Call eval() before exporting it."
            )


def _arguments(operator: Any) -> Any:
    return getattr(getattr(operator, "_schema", None), "arguments", ())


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
