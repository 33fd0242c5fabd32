"""Numbers and dates from the ways in which people write them."""

import re
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.support.arrays import Array

FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), 1.0) | dict.fromkeys(
    ("0", "false", "f", "no", "n"), 0.0
)
MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_LIST = re.compile(r"\s*(tensor\(|array\()?(\[.*\]|\{.*\}|c?\(.*[,\s].*\))\)?\s*", re.DOTALL)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}(?!\d)")


class CellError(Exception):
    """One cell cannot be read. The table adds the file and column."""

    def __init__(self, row: int | None, message: str) -> None:
        self.row, self.message = row, message


def parse_numbers(column: Any, decimal: str) -> Array:
    """Floats with NaN for missing values. A matrix stays one, and keeps single precision."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind not in "fiub":
            raise CellError(None, f"this holds {column.dtype}, not numbers. Name another column.")
        keep = column.ndim == 2 and column.dtype == np.float32
        return column if keep else column.astype(float, copy=False)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if holds_lists(column):
        return _parse_matrix(column if pa.types.is_nested(column.type) else _split_lists(column))
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = _parse_text(column, decimal)
    if pa.types.is_temporal(column.type) or pa.types.is_binary(column.type):
        raise CellError(None, f"this holds {column.type}, not numbers. Name another column.")
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def holds_lists(column: Any) -> bool:
    """As Arrow's own, or written in cells as Python, NumPy, R and Spark print them."""
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return any(_LIST.fullmatch(cell or "") for cell in column[:20].to_pylist())
    return bool(pa.types.is_nested(column.type))


def _split_lists(column: Any) -> Any:
    bare = pc.replace_substring_regex(column, r"np\.float\d+|^\s*(tensor|array|c)\b|[\[\](){}]", "")
    bare = pc.utf8_trim(bare, ", \t\r\n")
    lists = pc.split_pattern_regex(pc.if_else(pc.equal(bare, ""), None, bare), r"[,;\s]+")
    lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    try:
        values = _parse_text(lists.values, ".")
    except CellError as cell:
        raise CellError(pc.list_parent_indices(lists)[cell.row].as_py(), cell.message) from None
    return pa.ListArray.from_arrays(lists.offsets, values, mask=lists.is_null())


def whole_numbers(column: Any) -> Array | None:
    """The exact values of a column of integers, less any that are missing."""
    column = pa.array(column) if isinstance(column, np.ndarray) else column
    if pa.types.is_floating(column.type):
        return None
    try:
        return np.asarray(column.drop_null().cast(pa.int64()))
    except pa.ArrowException:
        return None


def _parse_matrix(column: Any) -> Array:
    try:
        lengths = pc.fill_null(pc.list_value_length(column), -1).to_numpy()
        cells = np.asarray(pc.list_flatten(column).to_numpy(zero_copy_only=False))
    except pa.ArrowException:
        raise CellError(None, "this holds records, not numbers. Name another column.") from None
    given = lengths >= 0
    if (
        uneven := given & ((lengths != lengths[given.argmax()]) | (lengths < 1))
    ).any() or not given.any():
        raise CellError(int(uneven.argmax()), "the lists differ in length. Make them equal.")
    matrix = parse_numbers(cells.reshape(given.sum(), -1), ".")
    return matrix if given.all() else np.where(given[:, None], matrix[given.cumsum() - 1], np.nan)


def _parse_text(column: Any, decimal: str) -> Any:
    if decimal != ",":
        try:
            return column.cast(pa.float64())
        except pa.ArrowInvalid:
            pass  # blanks, NA, stray spaces or a decimal comma
    text = pc.replace_substring(pc.utf8_trim_whitespace(column), "−", "-")
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING)), None, text)
    per_cent = pc.ends_with(text, "%")
    if pc.any(per_cent).as_py():
        if not pc.all(per_cent).as_py():
            _refuse(pc.invert(per_cent), column, "{} has no %, unlike others in this column")
        return pc.divide(_parse_text(pc.utf8_rtrim(text, "% \xa0\u202f"), decimal), 100.0)
    grouping = "." if decimal == "," else ","
    marked = pc.match_substring(text, grouping)
    if pc.any(marked).as_py():
        grouped = pc.match_substring_regex(text, rf"^-?[1-9]\d{{0,2}}(\{grouping}\d{{3}})+([.,]|$)")
        if pc.all(pc.equal(marked, grouped)).as_py():
            _refuse(marked, column, f"the {grouping!r} in {{}} may mark decimals or thousands")
    if decimal == "," or pc.any(marked).as_py():
        text = pc.replace_substring(text, ",", ".")
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        _refuse(pc.invert(pc.match_substring_regex(text, _NUMBER)), column, "{} is not a number")


def _refuse(bad: Any, column: Any, problem: str) -> None:
    row = max(pc.index(bad, True).as_py(), 0)
    raise CellError(
        row,
        problem.format(f"{column[row].as_py()!r:.60}")
        + ". Write a plain number such as 1234.5, or leave a missing value empty.",
    )


def parse_dates(column: Any) -> Array | None:
    """Times as datetime64[us] in UTC, or None where the column holds numbers."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        moments = column.cast(pa.timestamp("us"), safe=False)
        return np.asarray(moments.to_numpy(zero_copy_only=False))
    try:
        parse_numbers(column, "")
    except CellError:
        return _parse_date_text(column)
    return None


def _parse_date_text(column: Any) -> Array:
    import pandas as pd

    codes, distinct = pd.factorize(column.to_pandas().astype("string").str.strip())
    texts = [text if text.lower() not in MISSING else None for text in distinct]

    def first_row(position: int) -> int:
        return int((codes == position).argmax())

    pairs = {
        position: (int(match[1]), int(match[2]))
        for position, text in enumerate(texts)
        if (match := _DAY_AND_MONTH.match(text or ""))
    }
    day_first = any(first > 12 for first, _ in pairs.values())
    month_first = any(second > 12 for _, second in pairs.values())
    unclear = [position for position, (first, second) in pairs.items() if first != second]
    if unclear and day_first == month_first:
        raise CellError(
            first_row(unclear[0]),
            f"the order of day and month in {texts[unclear[0]]!r} cannot be told from this "
            "column. Write dates as year-month-day, such as 2024-03-01.",
        )
    dates = np.full(len(texts) + 1, np.datetime64("NaT"), "datetime64[us]")
    # Year-first dates are parsed apart, since `dayfirst` would swap their month and day too.
    for positions, swap in (
        (list(pairs), day_first),
        (sorted({*range(len(texts))} - {*pairs}), False),
    ):
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(
                pd.Index([texts[position] for position in positions], dtype=object),
                format="mixed",
                dayfirst=swap,
                utc=True,
                errors="coerce",
            )
        dates[positions] = parsed.tz_localize(None).to_numpy("datetime64[us]")
    for position, text in enumerate(texts):
        dated = text and (position in pairs or re.search(r"\d{4}|\d-[^\W\d]+-\d\d", text))
        if text and (np.isnat(dates[position]) or not dated):
            raise CellError(
                first_row(position),
                f"{text!r:.60} is neither a number nor a full date. Write it like 2024-03-01.",
            )
    return np.asarray(dates[codes])
