"""Check a spaCR bundle's calibration."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy import optimize, special

from heldout.plugin import Array, Labels, Problem, table_differences
from heldout_spacr.reading import Bundle

_FLOOR, _LOWEST, _HIGHEST = 1e-12, 0.05, 20.0
_SAME_TEMPERATURE, _SAME_LOSS = 1e-3, 1e-9
_DEAREST = -np.log(np.finfo(float).eps)
_KEY = "temperatures_by_held_out_fold"


def calibration_problems(bundle: Bundle, raw: Array, truth: Array) -> Iterator[Problem]:
    """The stored temperatures must give the stored probabilities, and be the best for the rest."""
    summary, file = bundle.summary, bundle.file("summary")
    method, expected = summary["calibration_method"], raw.copy()
    if method not in ("none", "off", "false"):
        if method != "temperature" or bundle.exported:
            message = f"the {method} calibration, which spaCR did not make."
            yield Problem(bundle.file("predictions"), "", message, "not_recomputed")
            return
        folds, logits = Labels.of(bundle.column("fold")), np.log(raw.clip(_FLOOR, 1))
        if sorted(folds.names) != sorted(summary[_KEY]):
            yield Problem(file, f"$.{_KEY}", "these are not the folds of the predictions.")
            return
        for code, fold in enumerate(folds.names):
            stored, held = summary[_KEY][fold], folds.codes == code
            expected[held] = special.softmax(logits[held] / stored, axis=1)
            gave_up = stored == 1 and summary["calibration_warnings"]
            if not gave_up and (best := _better(stored, logits[~held], truth[~held])):
                message = f"this has {stored}, but refitting gives {best}."
                yield Problem(file, f"$.{_KEY}.{fold}", message)
            if not _LOWEST * 1.001 < stored < _HIGHEST / 1.001:
                message = "this temperature is at a bound of spaCR's search, and may not fit."
                yield Problem(file, f"$.{_KEY}.{fold}", message, "warning")
    names = [f"prob_{suffix}" for suffix in summary["probability_column_names"]]
    right = pa.table(list(expected.T), names=names)
    yield from table_differences(bundle.file("predictions"), bundle.tables["predictions"], right)


def _better(stored: float, logits: Array, truth: Array) -> float | None:
    """The best temperature, if the stored one is not as good as that."""
    if len(np.unique(truth)) < 2:
        return None if stored == 1 else 1.0
    of_truth = logits[np.arange(len(truth)), truth]

    def loss(log_temperature: float) -> float:
        scale = np.exp(-log_temperature)
        losses = special.logsumexp(logits * scale, axis=1) - of_truth * scale
        return float(np.minimum(losses, _DEAREST).mean())

    best = optimize.minimize_scalar(loss, bounds=np.log([_LOWEST, _HIGHEST]), method="bounded")
    near = abs(np.log(stored) - best.x) < _SAME_TEMPERATURE
    return None if near or loss(np.log(stored)) < best.fun + _SAME_LOSS else float(np.exp(best.x))
