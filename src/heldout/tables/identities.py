"""Derive identity columns, such as plate and well, from ids or file names."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from heldout.kernel.errors import InputError
from heldout.tables.labels import Labels
from heldout.tables.table import Table

_FIELD = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")
_EXTENSION = r"(?i)(\.ome)?\.[a-z][a-z0-9]{0,4}(\.gz)?$"
_AUGMENTATION = (
    r"(?i)([_-](aug(ment)?\d*|rot(ate)?(90|180|270)|flip(ped)?[_-]?[hv]|horizontal|vertical))+$"
)


def family_names(paths: pa.Array, folders: int = 0) -> pa.Array:
    """File names without extension or augmentation suffix, under as many folders as asked."""
    names = pc.replace_substring(paths, "\\", "/")
    if pc.any(pc.match_substring(names, "/")).as_py():
        names = pc.replace_substring_regex(names, rf"^.*/((?:[^/]*/){{{folders}}}[^/]*)$", r"\1")
    names = pc.replace_substring_regex(names, _EXTENSION, "")
    return pc.replace_substring_regex(names, _AUGMENTATION, "")


def template_fields(template: str) -> list[str]:
    parts = _FIELD.split(template)
    fields, literals = parts[1::2], parts[::2]
    if not fields or len(set(fields)) < len(fields) or re.search("[{}]", "".join(literals)):
        raise InputError(
            f"identities: {template!r:.80} must name each field once, in braces, "
            "as in {plate}_{well}_{field}."
        )
    if not all(literals[1:-1]):
        raise InputError(f"identities: put a separator between the fields of {template!r:.80}.")
    return fields


def derive_identities(table: Table, key: str, template: str) -> Table:
    """Add a column per field of the template.

    Each holds the name up to the end of its field, since well A01 of one plate is not well A01 of
    another. A field never holds a separator, so a name with a token too many is refused.
    """
    fields = template_fields(template)
    literals = _FIELD.split(re.sub(_EXTENSION, "", template))[::2]
    marks = "".join(
        sorted({mark for mark in "".join(literals[1:-1]) if not mark.isalnum()} | {"/"})
    )
    token = f"[^{_escape(marks)}]+"
    groups = "".join(f"(?P<{field}>" for field in reversed(fields))
    body = "".join(f"{_escape(literal)}{token})" for literal in literals[:-1])
    ids = table.ids(key)
    names = family_names(ids.values, template.count("/"))
    try:
        found = pc.extract_regex(names, f"^{groups}{body}{_escape(literals[-1])}$")
    except pa.ArrowInvalid:
        raise InputError(f"identities: {template!r:.80} is too complex. Shorten it.") from None
    misfit = f"{{}} does not fit the template {template.replace('{}', '')}. Correct one of them."
    table.refuse(found.is_null().to_numpy(zero_copy_only=False)[ids.codes], key, misfit)
    if taken := [field for field in fields if field in table]:
        raise table.error(f"identities would replace the column {taken[0]!r}. Rename the field.")
    derived = {field: Labels.of(found.field(field)) for field in fields}
    return table.with_columns({field: own.take(ids.codes) for field, own in derived.items()})


def _escape(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)
