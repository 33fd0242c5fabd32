"""What splitting adds to the registry."""

from heldout.kernel.hookspecs import hookimpl
from heldout.kernel.schema import Schema
from heldout.splitting.document import SCHEMAS


@hookimpl
def heldout_schemas() -> list[Schema]:
    return SCHEMAS
