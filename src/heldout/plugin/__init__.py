"""The API for plugins. The built-in ones use nothing else.

Most authors need only the names in `__all__`. The others can be imported from here too, and are
listed by purpose in `metrics`, `tasks`, `hooks` and `helpers`.
"""

from heldout.design.design import Design
from heldout.kernel.hookspecs import hookimpl
from heldout.kernel.inputs import Input
from heldout.kernel.metric import Metric
from heldout.kernel.options import Options
from heldout.kernel.results import Finding
from heldout.kernel.target import Target
from heldout.kernel.task import Baseline, Task
from heldout.plugin.helpers import *  # noqa: F403
from heldout.plugin.hooks import *  # noqa: F403
from heldout.plugin.metrics import *  # noqa: F403
from heldout.plugin.tasks import *  # noqa: F403
from heldout.support.errors import InputError
from heldout.support.option import option
from heldout.tables.table import Table

__all__ = [
    "Baseline",
    "Design",
    "Finding",
    "Input",
    "InputError",
    "Metric",
    "Options",
    "Table",
    "Target",
    "Task",
    "hookimpl",
    "option",
]
