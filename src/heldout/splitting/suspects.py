"""Point at identities that a split divides, although no option protects them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from heldout.design.design import Design
from heldout.design.layout import Layout
from heldout.design.options import IdentityOptions
from heldout.kernel.linking import derived_fields
from heldout.review.identity import crossing, file_name_findings
from heldout.support.errors import InputError
from heldout.tables.naming import named_as
from heldout.tables.table import Table


def identity_warnings(
    table: Table, design: Design, options: IdentityOptions, layouts: Sequence[Layout]
) -> Iterator[str]:
    watched = {*table.used, *derived_fields(options)}
    for name in (x for x in table.names if named_as("identity", x) and x not in watched):
        with suppress(InputError):  # a matrix holds no identity
            labels = table.text(name)
            if len(labels) > 1 and any(len(layout.overlap(labels)[0]) for layout in layouts):
                yield f"{crossing(name).message} If it should, add --unit {name}."
    for finding in file_name_findings(table, design, options):
        yield f"{finding.message} {finding.suggestion}"
