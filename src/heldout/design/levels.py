"""The levels of identity at which rows may be the same thing."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.design.design import Level
from heldout.design.layout import mixed
from heldout.design.names import (
    Suffixes,
    file_names,
    may_be_copies,
    without_extension,
    without_suffixes,
)
from heldout.tables.hashing import text_bytes
from heldout.tables.labels import Labels
from heldout.tables.table import Table

FAMILY = "augmentation_family"


def unit_levels(declared: Mapping[str, Labels], linked: Labels | None) -> Iterator[Level]:
    for key, labels in declared.items():
        yield Level(key, labels)
    if not declared:
        yield Level("unit", None, note="Name the independent unit with unit (--unit).")
    elif len(declared) > 1:
        yield Level("linked_unit", linked)


def name_levels(
    table: Table,
    ids: Labels | None,
    fields: Sequence[str],
    declared: Mapping[str, Labels],
    suffixes: Suffixes,
) -> Iterator[Level]:
    """What the ids tell. The table holds the template's columns already."""
    if ids is None:
        yield Level("id", None, note="Name the column of ids or file paths with id (--id).")
        yield Level(
            FAMILY,
            None,
            note="Augmented copies are recognised by their file names. Name that column with id.",
        )
        return
    yield Level("id", ids, copies=True)
    if fields:
        yield from _derived_levels(table, ids, fields, declared, suffixes)
        return
    joined = text_bytes(ids.values)
    paths = files = ids
    if b"/" in joined or b"\\" in joined:
        paths = ids.merged(_normal_paths(ids.values, joined))
        files = paths.merged(file_names(paths.values))
        yield Level("path", paths, copies=True)
        note = "Files of one name in different folders. An identities template protects these."
        yield Level("object", files, protected=False, note=note)
    families = (
        _families(paths, files, suffixes) if may_be_copies(joined, suffixes) else _no_two(ids)
    )
    yield Level(FAMILY, families, copies=True)


def _derived_levels(
    table: Table,
    ids: Labels,
    fields: Sequence[str],
    declared: Mapping[str, Labels],
    suffixes: Suffixes,
) -> Iterator[Level]:
    """The last field names an object, whichever folder it lies in and however it was altered."""
    objects = twins = table.text(fields[-1])
    families = _no_two(ids)
    if len(objects) < len(objects.codes) and may_be_copies(text_bytes(ids.values), suffixes):
        twins = objects.crossed(ids.merged(without_extension(file_names(ids.values))))
        altered = mixed(objects.codes, twins.codes)
        families = Labels(np.where(altered, objects.codes, -1), objects.values).compact()
    yield Level(FAMILY, families, copies=True)
    units = {key.casefold() for key in declared}
    for field in (field for field in fields if field.casefold() not in units):
        if field == fields[-1]:
            recurs = mixed(twins.codes, ids.codes)
            again = Labels(np.where(recurs, objects.codes, -1), objects.values).compact()
            yield Level(field, again, copies=True)
        else:
            yield Level(
                field, table.text(field), protected=False, note="Not a unit, so not protected."
            )


def _normal_paths(paths: pa.Array, joined: bytes) -> pa.Array:
    if not any(mark in joined for mark in (b"\\", b"./", b"//")):
        return paths
    paths = pc.replace_substring(paths, "\\", "/")
    odd = pc.match_substring_regex(paths, r"\./|//")
    normal = [posixpath.normpath(path) for path in paths.filter(odd).to_pylist()]
    return pc.replace_with_mask(paths, odd, pa.array(normal, pa.string()))


def _families(paths: Labels, files: Labels, suffixes: Suffixes) -> Labels:
    """A file and its augmented copies, in whichever folders they lie."""
    stems = without_extension(files.values)
    originals = without_suffixes(stems, suffixes)
    families = files.merged(originals)
    # Where a name recurs, as in cat/1.png and dog/1.png, only the folder tells whose copy is whose.
    recurs = np.bincount(families.codes, mixed(files.codes, paths.codes))[families.codes] > 0
    if recurs.any():
        in_folder = paths.merged(without_suffixes(without_extension(paths.values), suffixes))
        texts = [labels.values.take(labels.codes) for labels in (in_folder, families)]
        families = Labels.of(pc.if_else(recurs, *texts))
    augmented = pc.not_equal(stems, originals).to_numpy(zero_copy_only=False)[files.codes]
    kept = np.bincount(families.codes + 1, augmented)[families.codes + 1] > 0
    return Labels(np.where(kept, families.codes, -1), families.values).compact()


def _no_two(ids: Labels) -> Labels:
    return Labels(np.broadcast_to(-1, len(ids.codes)), ids.values[:0])
