"""Read a TOML config."""

import os
import tomllib
from pathlib import Path
from typing import Any

import attrs

from heldout.evaluation.job import names_array, read_options
from heldout.kernel.options import Options
from heldout.kernel.registry import registry
from heldout.kernel.task import Task
from heldout.support import limits
from heldout.support.errors import InputError, suggest
from heldout.support.option import option
from heldout.support.paths import user_path
from heldout.support.shapes import json_schema
from heldout.support.structuring import structure
from heldout.tables.delimited import to_utf8


@attrs.frozen(kw_only=True)
class RunKeys:
    """A config's keys besides the task's options."""

    task: str = option("The task type.")
    table: str = option("The predictions or, with a training section, the features.")
    out: str | None = option("A new folder for the bundle.", None)
    scheduler: str | None = option("The address of a Dask scheduler to work on.", None)
    training: dict[str, Any] | None = option("The model to train, and how.", None)


@attrs.frozen(eq=False)
class ConfigFile:
    """Its paths are resolved against the config's folder."""

    path: Path
    keys: RunKeys
    task: Task[Any]
    given: dict[str, Any]
    """The task's options, as written."""

    def options(self) -> Options:
        return read_options(self.task.name, self.given, str(self.path))[1]


def read_config(path: str | Path) -> ConfigFile:
    path = user_path(path)
    data = _read_toml(path)
    run_keys = attrs.fields_dict(RunKeys)
    if not isinstance(data.get("task"), str):
        tasks = suggest("", (task.name for task in registry().all("task")))
        raise InputError(f'{path}: the key task is missing. Add task = "NAME" at the top. {tasks}')
    task: Task[Any] = registry().get("task", data["task"])
    fields = attrs.fields_dict(task.options)
    if unknown := [key for key in data if key not in run_keys and key not in fields]:
        hints = (
            f"{path}: unknown key {key!r}. {suggest(key, [*run_keys, *fields])}" for key in unknown
        )
        raise InputError("\n".join(hints))
    keys = structure({key: data.pop(key) for key in run_keys if key in data}, RunKeys, str(path))

    def beside(name: str) -> str:
        return str(path.parent / user_path(name)) if name != "-" else name

    for key, value in data.items():
        if isinstance(value, str) and fields[key].metadata.get("file"):
            named = key in ("reference", "root") or names_array(value) or value.endswith(".json")
            named = named or (key != "calibrate" and os.path.isfile(beside(value)))  # noqa: PTH113
            data[key] = beside(value) if named else value
    if fields["root"].metadata["file"] and "content" in data:
        data.setdefault("root", beside("."))
    keys = attrs.evolve(keys, table=beside(keys.table), out=keys.out and beside(keys.out))
    return ConfigFile(path, keys, task, data)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(limits.CONFIG_BYTES + 1)
        if len(text) > limits.CONFIG_BYTES:
            raise InputError(f"{path} is over {limits.CONFIG_BYTES:,} bytes. Name a TOML config.")
        data = tomllib.loads(to_utf8(text, str(path)).decode())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs quotes, and a Windows path single ones."
        ) from None
    tidy = {key.casefold().replace("-", "_"): value for key, value in data.items()}
    if len(tidy) < len(data):
        raise InputError(f"{path} gives one key in two spellings. Keep one.")
    return tidy


def config_schema(task: Task[Any]) -> dict[str, Any]:
    """The JSON Schema of a config for this task, for editors."""
    schema, own = (json_schema(kind, typed_by_hand=True) for kind in (task.options, RunKeys))
    schema["properties"] = {
        **own["properties"],
        "task": {"const": task.name},
        **schema["properties"],
    }
    training = registry().get("schema", "training_settings/1").definition
    schema["properties"]["training"] = {key: training[key] for key in training if key != "$schema"}
    schema["required"] = own["required"]
    return {**schema, "title": f"heldout config for {task.name}"}
