"""The schemas of a bundle's own documents, registered as any plugin's are."""

from heldout.audit.document import Leakage
from heldout.bundle.manifest import Manifest
from heldout.evaluation import calibration_document
from heldout.evaluation.documents import Config, Summary
from heldout.kernel.hookspecs import hookimpl
from heldout.kernel.schema import Schema
from heldout.review.comparison import Comparison
from heldout.review.document import Review


@hookimpl
def heldout_schemas() -> list[Schema]:
    return [
        Schema.shipped("manifest", 1, Manifest),
        Schema.shipped("config", 1, Config),
        Schema.shipped("summary", 1, Summary),
        Schema.shipped("leakage", 1, Leakage),
        Schema.shipped("review", 1, Review),
        Schema.shipped("comparison", 1, Comparison),
        *calibration_document.SCHEMAS,
    ]
