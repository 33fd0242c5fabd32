"""What a reader calls each metric, and what it means."""

from contextlib import suppress
from typing import NamedTuple

from heldout.kernel.key import Key
from heldout.kernel.registry import registry
from heldout.support.errors import HeldoutError


class Term(NamedTuple):
    name: str
    meaning: str = ""
    better: str = "none"
    per: str = ""


def term(task_name: str, key: Key, better: str | None = None) -> Term:
    """`better` is the option of that name, where the task has one. A bundle is shown also without
    its plugin, and then has only its keys.
    """
    with suppress(HeldoutError):
        task = registry().get("task", task_name)
        family = [task, *(registry().get("task", x) for x in [task.extends] if x)]
        usual = next((x.usual_names[key.name] for x in family if key.name in x.usual_names), None)
        name = usual or key.name.replace("_", " ").capitalize()
        about = ", ".join(filter(None, [*map("=".join, key.parameters), key.qualifier]))
        for metric in registry().all("metric", task):
            if metric.name == key.name and bool(metric.per) == bool(key.label):
                name += f" ({about})" * bool(about)
                return Term(name, metric.description, better or metric.better, metric.per or "")
    return Term(str(key))
