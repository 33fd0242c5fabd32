"""Users' text and numbers, made fit for a terminal."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """Spell out control characters, so that they cannot act on the terminal."""
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], str(text))


def number(value: float | None) -> str:
    if value is None or value != value:
        return "–"
    if value == 0 or 0.1 <= abs(value) < 10:
        return f"{value:.3f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.{3 + (abs(value) >= 10)}g}"


def span(low: float | None, high: float | None) -> str:
    return "" if low is None or low != low else f"{number(low)} to {number(high)}"
