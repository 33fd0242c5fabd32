"""For the other hooks: splitters, estimators, images, documents and formats."""

from heldout.design.clock import Clock as Clock
from heldout.design.names import Augmentation as Augmentation
from heldout.design.names import Naming as Naming
from heldout.kernel.decoder import Decoder as Decoder
from heldout.kernel.estimator import Axis as Axis
from heldout.kernel.estimator import Estimator as Estimator
from heldout.kernel.estimator import Facts as Facts
from heldout.kernel.estimator import Learning as Learning
from heldout.kernel.estimator import Outcome as Outcome
from heldout.kernel.estimator import Outputs as Outputs
from heldout.kernel.estimator import final_learner as final_learner
from heldout.kernel.foreign import Format as Format
from heldout.kernel.linking import without_augmentation as without_augmentation
from heldout.kernel.schema import Schema as Schema
from heldout.kernel.splitter import Assignment as Assignment
from heldout.kernel.splitter import Population as Population
from heldout.kernel.splitter import SplitOptions as SplitOptions
from heldout.kernel.splitter import Splitter as Splitter
from heldout.support.errors import BundleError as BundleError
from heldout.support.problem import Problem as Problem
from heldout.support.problem import ProblemError as ProblemError
