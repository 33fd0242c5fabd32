"""Run each point of a config's matrix, keep going past a failure, and sum the runs up."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
import pyarrow as pa

from heldout.bundle.files import read_json
from heldout.bundle.folder import replace_file
from heldout.bundle.load import load
from heldout.bundle.sheets import as_arrow, write_csv
from heldout.config.files import ConfigFile, Run
from heldout.evaluation.brief import featured
from heldout.evaluation.result import Evaluation
from heldout.support.errors import HeldoutError, InputError, import_extra
from heldout.support.paths import without_paths
from heldout.support.progress import track
from heldout.tables.folders import files_below
from heldout.tables.parts import digest_of

_RECORD, _SUMMARY = "matrix.json", "summary.csv"
_PLACES = ("out", "root", "resume", "save_fit", "scheduler", "jobs")
"""Keys that say where the work is done, and change no result."""


@attrs.frozen(eq=False, repr=False)
class Runs(Mapping[str, Any]):
    """The results of a matrix by name, less those of the runs that failed."""

    results: dict[str, Any]
    errors: dict[str, HeldoutError]
    summary: pd.DataFrame
    """A row for each run: what varies, how it ended, and its main metrics with their intervals."""

    def __getitem__(self, name: str) -> Any:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def passed(self) -> bool:
        """Whether every run ended, and passed its gates."""
        return not self.errors and all(result.passed for result in self.results.values())

    def __repr__(self) -> str:
        return repr(self.summary)


def run_matrix(
    config: ConfigFile, out: Path | None, run_one: Callable[[Run, Path | None], Any]
) -> Runs:
    """A run whose bundle is there already is loaded, if it was made from the same things."""
    results, errors, record = {}, {}, _record(out)
    for name, run in track(config.runs.items(), "Running", len(config.runs)):
        try:
            if out is None:
                results[name] = run_one(_apart(run, name), None)
            elif not os.path.lexists(out / name):
                record[name] = _fingerprint(run)
                replace_file(out / _RECORD, json.dumps(record, indent=1).encode())
                results[name] = run_one(_apart(run, name), out / name)
            elif record.get(name) == _fingerprint(run):
                results[name] = load(out / name)
            else:
                raise InputError(
                    f"{out / name} was made from other settings or files. Move it away, or name a "
                    f"new out."
                )
        except HeldoutError as error:
            errors[name] = error
        except Exception as error:  # a plugin's fault stops no other run
            errors[name] = InputError(f"The run raised {type(error).__name__}: {error}")
    rows = [
        _row(name, run, results.get(name), errors.get(name)) for name, run in config.runs.items()
    ]
    summary = pd.DataFrame(rows)
    if out is not None:
        sink = pa.BufferOutputStream()
        write_csv(as_arrow(summary), sink)
        replace_file(out / _SUMMARY, sink.getvalue().to_pybytes())
    return Runs(results, errors, summary)


def _record(out: Path | None) -> dict[str, Any]:
    if out is None or not os.path.lexists(out):
        return {}
    if (out / _RECORD).is_file():
        return read_json(out / _RECORD)
    if not out.is_dir() or any(out.iterdir()):
        raise InputError(f"{out} already exists, and no matrix made it. Name a new folder.")
    return {}


def _apart(run: Run, name: str) -> Run:
    """Each run saves its fit in a folder of its own."""
    if not (run.keys.training and (folder := run.keys.training.get("save_fit"))):
        return run
    training = {**run.keys.training, "save_fit": str(Path(folder) / name)}
    return attrs.evolve(run, keys=attrs.evolve(run.keys, training=training))


def _fingerprint(run: Run) -> str:
    """Of the settings, with each file's contents in place of its path."""

    def settled(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: settled(x, name) for name, x in value.items() if name not in _PLACES}
        if isinstance(value, list | tuple):
            return [settled(item) for item in value]
        if isinstance(value, str):
            with suppress(OSError, ValueError):
                if (
                    path := Path(value.partition(".npz:")[0] + ".npz" * (".npz:" in value))
                ).is_file():
                    return digest_of(path)
                if key in ("table", "against", "splitter", "images") and path.is_dir():
                    return [digest_of(file) for file in files_below(path)]
        elif value is not None and not isinstance(value, int | float):
            return import_extra("joblib", "train").hash(value)
        return value

    keys = attrs.asdict(run.keys, recurse=False)
    return hashlib.sha256(
        json.dumps(settled(keys | run.given), sort_keys=True).encode()
    ).hexdigest()


def _row(name: str, run: Run, result: Any, error: HeldoutError | None) -> dict[str, Any]:
    row: dict[str, Any] = {"run": name, **run.varied}
    row["status"] = "error" if error else "passed" if result.passed else "gate failed"
    row["verdict"] = (
        without_paths(str(error)) if error else getattr(result, "summary", result).verdict
    )
    if isinstance(result, Evaluation):
        row |= {"rows": result.rows, "units": result.units, "leakage": result.summary.leakage}
        for key in featured(result.summary):
            x = result.metrics[key]
            row |= {key: x.value, f"{key}.low": x.low, f"{key}.high": x.high}
    return row
