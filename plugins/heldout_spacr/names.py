"""Plates, wells and fields from crop names: as spaCR reads them, and as they are."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from heldout.plugin import without_augmentation

Columns = dict[str, pa.Array]
_FIELD = re.compile(r"[fF]\d+")
_ROW_F_WELL = re.compile(r"F\d{1,3}")
_OBJECT = re.compile(r"[oO]?\d+")
_ROW_AND_COLUMN = re.compile(r"(?i)(r\d+|[a-z])_c?\d+")
_WELL = r"[A-Z]{1,2}\d{1,3}"
_TIMED = rf"^(?P<field>(?P<well>(?P<plate>.+)_{_WELL})_\d+)_\d+_[oO]?\d+$"
_CROP = rf"_({_WELL}_\d+|[fF]\d+)_"


def as_spacr_reads(samples: pa.Array) -> Columns:
    """The identity columns of oof_predictions.csv."""
    basename = pc.replace_substring_regex(samples, r"(?s)^.*/", "")
    stem = pc.replace_substring_regex(basename, r"(?s)^(\.*[^.].*)\.[^.]*$", r"\1")
    family = without_augmentation(stem)
    # The object's number decides nothing, so the crops of one field need one parse between them.
    kinds = pc.replace_substring_regex(family, r"^((?:[^_]*_){3,})[oO]?\d+$", r"\10")
    kinds = kinds.dictionary_encode()
    parsed = zip(*map(_places, kinds.dictionary.to_pylist()), strict=True)
    places = (pa.array(texts, pa.string()).take(kinds.indices) for texts in parsed)
    named = dict(zip(("plate", "well", "field"), places, strict=True))
    return {"basename": basename, "augmentation_family": family, "object": family, **named}


def corrected(columns: Columns) -> tuple[Columns, int]:
    """Mend names of the form plate_well_field_time_object, which spaCR reads one level off.

    Gives the columns, and how many rows were misread.
    """
    fields = pc.extract_regex(columns["object"], _TIMED)
    mended = {
        level: pc.if_else(fields.is_valid(), fields.field(level), columns[level])
        for level in ("plate", "well", "field")
    }
    return columns | mended, pc.sum(pc.not_equal(mended["well"], columns["well"])).as_py() or 0


def crop_fields(families: pa.Array) -> list[pa.Array]:
    """Plate, well, field and object; null for a name that spells out no well and field."""
    columns = corrected(as_spacr_reads(families))[0]
    fits = pc.match_substring_regex(families, _CROP)
    return [pc.if_else(fits, columns[x], None) for x in ("plate", "well", "field", "object")]


def are_crops(families: pa.Array) -> bool:
    """Whether every name spells out a well and a field. img_001 does not."""
    return bool(pc.all(pc.match_substring_regex(families, _CROP)).as_py())


def _places(family: str) -> tuple[str, ...]:
    tokens = family.split("_")
    field = _field_position(tokens)
    if field:
        two_part_well = field > 1 and _ROW_AND_COLUMN.fullmatch("_".join(tokens[field - 2 : field]))
        ends = (field - (2 if two_part_well else 1), field, field + 1)
    else:
        ends = (1, 2, 3)
    return tuple("_".join(tokens[:end]) if end <= len(tokens) else "" for end in ends)


def _field_position(tokens: list[str]) -> int | None:
    ends_in_object = len(tokens) > 2 and _OBJECT.fullmatch(tokens[-1])
    for at in reversed(range(len(tokens))):
        numbered = ends_in_object and at < len(tokens) - 2 and tokens[at + 1].isdecimal()
        if _FIELD.fullmatch(tokens[at]) and not (numbered and _ROW_F_WELL.fullmatch(tokens[at])):
            return at
    return len(tokens) - 2 if ends_in_object and tokens[-2].isdecimal() else None
