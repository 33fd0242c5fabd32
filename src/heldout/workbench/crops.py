"""The image that a row names, where it lies below the folder that is served."""

import io
from pathlib import Path, PurePosixPath

from matplotlib.image import imsave

from heldout.evaluation.result import Evaluation
from heldout.training.images import decoded, default_policy
from heldout.workbench.listing import indexed

_SIDE = 256


def crop_file(evaluation: Evaluation, row: int, bundle: Path, root: Path) -> Path | None:
    """A path may start at any folder above the bundle, or be that of the machine that wrote it."""
    rows, options = indexed(evaluation), evaluation.config.options
    names = (options.get("content"), options.get("id"), "sample", "path")
    starts = [folder for folder in bundle.parents if folder.is_relative_to(root)] or [root]
    for name in (name for name in names if name in rows.texts and 0 <= row < rows.count):
        path = PurePosixPath(str(rows.columns[name][row].as_py()).replace("\\", "/"))
        tails = (Path(*path.parts[at:]) for at in range(len(path.parts)) if path.suffix)
        for place in (start / tail for tail in tails for start in starts):
            try:
                if (file := place.resolve()).is_relative_to(root) and file.is_file():
                    return file
            except (OSError, ValueError, RuntimeError):
                continue
    return None


def as_png(file: Path, policy: str | None) -> bytes:
    """Decoded and written anew, so that no other kind of file can be had this way."""
    (pixels,), sink = decoded([file], policy or default_policy())[1], io.BytesIO()
    step = max(pixels.shape) // (_SIDE + 1) + 1
    imsave(sink, pixels[::step, ::step].copy(), format="png")
    return sink.getvalue()
