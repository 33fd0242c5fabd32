"""The API for plugins. The built-in ones use nothing else."""

from heldout.bundle.differences import data_differences, table_differences
from heldout.bundle.files import read_json
from heldout.bundle.sheets import guard, unguard
from heldout.design.clock import Clock
from heldout.design.design import Design, Role
from heldout.design.names import Augmentation, Naming
from heldout.evaluation.result import Evaluation
from heldout.kernel.decoder import Decoder
from heldout.kernel.documents import from_json, schema_problems, to_json
from heldout.kernel.estimator import (
    Axis,
    Estimator,
    Facts,
    Learning,
    Outcome,
    Outputs,
    final_learner,
)
from heldout.kernel.foreign import Format
from heldout.kernel.function import parameters_of
from heldout.kernel.hookspecs import hookimpl
from heldout.kernel.inputs import Input
from heldout.kernel.key import Key
from heldout.kernel.linking import read_design, without_augmentation
from heldout.kernel.metric import Classical, Metric, Traits
from heldout.kernel.options import Options
from heldout.kernel.ranking import Ranking
from heldout.kernel.registry import registry
from heldout.kernel.results import Crosstab, Difference, Estimate, Finding, Suggestion
from heldout.kernel.schema import Schema
from heldout.kernel.sketch import Sketch
from heldout.kernel.splitter import Assignment, Population, SplitOptions, Splitter
from heldout.kernel.tally import Binned, Tally, count
from heldout.kernel.target import Target
from heldout.kernel.task import Baseline, Sheet, Task
from heldout.kernel.transform import Calibrator, Transform
from heldout.measure.auc import Auc, Contest, running_total
from heldout.measure.combination import Combination
from heldout.measure.formulas import clipped, clopper_pearson, critical_value
from heldout.measure.quantiles import Quantiles, Sorted, quantile_sketch
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import BundleError, InputError, import_extra, listing, suggest
from heldout.support.option import POSITIVE_SHARE, SHARE, option
from heldout.support.paths import user_path
from heldout.support.problem import Problem, ProblemError
from heldout.support.progress import track
from heldout.support.structuring import Columns, structure, unstructure
from heldout.support.threads import in_runs, in_threads
from heldout.support.wording import number
from heldout.tables.labels import Labels, canonical, natural_key, renumber
from heldout.tables.naming import named_as, numbers_in
from heldout.tables.parts import digest_of
from heldout.tables.read import read_table
from heldout.tables.table import Table
from heldout.transforms.conformal import conformal_limits, limit_of_each, undercoverage

# fmt: off
__all__ = [  # noqa: RUF022
    # A metric
    "Metric", "hookimpl", "Traits", "Target", "Tally", "Binned", "count", "Classical", "Ranking",
    "Sketch", "Auc", "Contest", "Quantiles", "Sorted", "Combination", "quantile_sketch",
    # A task
    "Task", "Options", "option", "Input", "Table", "Design", "Role", "Labels", "InputError",
    "Sheet", "Baseline", "Finding", "Crosstab", "Key", "Estimate", "Difference", "Evaluation",
    # The other hooks
    "Transform", "Calibrator", "Splitter", "SplitOptions", "Population", "Assignment", "Clock",
    "Estimator", "Learning", "Outcome", "Outputs", "Facts", "Axis", "Decoder", "Augmentation",
    "Schema", "Format", "Problem", "ProblemError", "BundleError",
    # Helpers
    "Array", "SHARE", "POSITIVE_SHARE", "limits", "listing", "suggest", "number", "canonical",
    "natural_key", "renumber", "without_augmentation", "clopper_pearson", "critical_value",
    "clipped", "running_total", "read_table", "read_design", "read_json", "digest_of", "structure",
    "unstructure", "to_json", "from_json", "schema_problems", "data_differences",
    "table_differences", "guard", "unguard", "in_threads", "in_runs", "track", "import_extra",
    "registry", "final_learner", "parameters_of", "Columns", "user_path", "named_as",
    "Suggestion", "numbers_in", "conformal_limits", "limit_of_each", "undercoverage", "Naming",
]
# fmt: on
