"""Read times, cutoffs and lengths of time onto one scale."""

import math
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from heldout.kernel.splitter import Clock, IdentityOptions, SplitOptions
from heldout.support.arrays import Array
from heldout.support.errors import InputError, listing
from heldout.tables.parsing import CellError, parse_dates, parse_numbers
from heldout.tables.table import Table

_MICROSECOND = pd.Timedelta(1, "us")


def as_floats(times: Array) -> Array:
    return times.astype(np.int64).astype(float) if times.dtype.kind == "M" else times


def read_clock(table: Table, options: IdentityOptions) -> Clock | None:
    if options.time is None:
        if options.look_back or options.embargo:
            raise InputError("look_back and embargo need time. Name the column of times.")
        return None
    times = table.times(options.time)
    dated = times.dtype.kind == "M"

    def span(name: str, default: float) -> float:
        text = getattr(options, name, None)
        return default if text is None else _span(name, text, dated)

    cutoffs = options.cutoff if isinstance(options, SplitOptions) else ()
    return Clock(
        as_floats(times),
        gap=span("look_back", 0) + span("embargo", 0),
        cutoffs=_cutoffs(cutoffs, dated) if cutoffs else (),
        test_span=span("test_span", math.inf),
        train_span=span("train_span", math.inf),
    )


def _span(name: str, text: str, dated: bool) -> float:
    try:
        length = float(text) * (pd.Timedelta(days=1) / _MICROSECOND if dated else 1)
    except ValueError:
        length = _duration(text) if dated else math.nan
    if not 0 <= length < math.inf:
        remedy = "Give a number of days, 0 or more, or as in 7d, 12h or 30min"
        if not dated:
            remedy = "The times are numbers and not dates, so give a number, 0 or more"
        raise InputError(f"{name}: {text!r:.60} is not a length of time. {remedy}.")
    return length


def _duration(text: str) -> float:
    if re.search(r"(?i)\d\s*m\b", text):  # minutes to pandas, but months to many people
        return math.nan
    try:
        return pd.Timedelta(re.sub(r"(?<=\d)[dw]\b", lambda x: x[0].upper(), text)) / _MICROSECOND
    except (ValueError, OverflowError):
        return math.nan


def _cutoffs(texts: tuple[str, ...], dated: bool) -> tuple[float, ...]:
    try:
        moments = parse_dates(pa.array(texts)) if dated else parse_numbers(pa.array(texts), ".")
    except CellError:
        moments = None
    if moments is None or not np.isfinite(moments).all():
        kind = "dates, so give one like 2024-03-01" if dated else "numbers, so give a number"
        raise InputError(f"cutoff: {listing(texts)} cannot be used. The times are {kind}.")
    return tuple(np.unique(as_floats(moments)).tolist())
