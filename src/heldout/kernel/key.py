"""The name of one measured value, such as rmse[teff,raw]. Only this file reads or writes one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from heldout.support.errors import InputError, suggest

_TEXT = re.compile(r"([A-Za-z_]\w*)\s*(?:\((.*?)\))?\s*(?:\[(.*)\])?(?:@([\w,]+))?", re.DOTALL)


class Key(NamedTuple):
    """What a value is of. Its text is `name(parameters)[target,label,variant]`.

    A variant goes after the brackets, as in roc_auc@raw, where it would read as a class.

    Parameters:
        name: The metric's.
        parameters: Pairs of a name and a value, as written.
        target: Which of several things was predicted.
        label: The class or horizon.
        variant: A second view of the predictions, such as "raw".

    >>> str(Key("recall", label="cat", variant="raw"))
    'recall[cat,raw]'
    >>> Key.parse("f_beta(beta = 2)").parameters
    (('beta', '2'),)
    """

    name: str
    parameters: tuple[tuple[str, str], ...] = ()
    target: str = ""
    label: str = ""
    variant: str = ""

    @classmethod
    def parse(cls, text: str) -> Key:
        """All that is in the brackets becomes the label: only `find` can tell its parts."""
        match = _TEXT.fullmatch(text.strip())
        pairs = [x.partition("=") for x in match[2].split(",")] if match and match[2] else []
        if not match or not all(name.strip() and value.strip() for name, _, value in pairs):
            raise InputError(
                f"{text!r:.100} names no metric. Write it like accuracy or recall[cat]."
            )
        parameters = tuple((name.strip(), value.strip()) for name, _, value in pairs)
        return cls(match[1], parameters, label=match[3] or "", variant=match[4] or "")

    @property
    def qualifier(self) -> str:
        """What tells this value from the others of its metric."""
        return ",".join(filter(None, (self.target, self.label, self.variant)))

    def __str__(self) -> str:
        given = ",".join(map("=".join, self.parameters)) if self.parameters else ""
        inside = (self.target or self.label or self.variant) and self.qualifier
        return self.name + (given and f"({given})") + (inside and f"[{inside}]")

    def explicit(self) -> str:
        """The spelling in which a variant cannot be taken for anything else."""
        return str(self._replace(variant="")) + (self.variant and f"@{self.variant}")


def spell(keys: Iterable[Key]) -> dict[str, Key]:
    """Give each key a text of its own: the short one, unless that is another's."""
    short = {key: str(key) for key in keys}
    owners = {text: key for key, text in reversed(short.items())}
    owners |= {text: key for key, text in short.items() if not key.variant}
    spelled: dict[str, Key] = {}
    for key, text in short.items():
        text = text if owners[text] is key else key.explicit()
        if spelled.setdefault(text, key) is not key:
            raise InputError(f"Two values would both be called {text}. Rename a target or class.")
    return spelled


def find(text: str, keys: Mapping[str, Key], *, whole_metrics: bool = False) -> list[str]:
    """The keys that a user's text names, in any letter case. A * in its brackets is any text.

    With `whole_metrics`, a metric's bare name stands for all its values.
    """
    wanted = Key.parse(text)
    folded = wanted.explicit().casefold()
    if whole_metrics and not wanted.qualifier:
        matches = [
            x
            for x, key in keys.items()
            if folded in (key.name.casefold(), str(Key(*key[:2])).casefold())
        ]
        matches = [x for x in matches if keys[x].parameters == wanted.parameters] or matches
    elif wanted.explicit() in keys:
        return [wanted.explicit()]
    else:
        before, star, after = folded.partition("*")
        texts = {x: (key.explicit() if wanted.variant else x).casefold() for x, key in keys.items()}
        matches = [
            x
            for x, spelling in texts.items()
            if (
                spelling.startswith(before) and spelling.endswith(after)
                if star
                else spelling == folded
            )
        ]
        # recall[*] means every class, and not also each class before calibration.
        matches = [x for x in matches if not keys[x].variant] or matches
    if not matches:
        raise InputError(f"{text!r} is not among the values measured. {suggest(text, keys)}")
    return matches
