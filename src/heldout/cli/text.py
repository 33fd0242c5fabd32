"""Users' text, made fit for a terminal."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """Spell out control characters, so that they cannot act on the terminal."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], str(text))
