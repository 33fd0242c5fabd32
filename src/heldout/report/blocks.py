"""What a page is made of. Each block names the macro of templates/macros.html that shows it."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, TypeAlias

import attrs
from matplotlib.figure import Figure

from heldout import drawing
from heldout.kernel.results import Finding
from heldout.support.wording import number, span

MOST_ROWS = 200
_MOST_FIGURES = 20
_TONES = {
    **dict.fromkeys(("passed", "better", "valid"), "good"),
    **dict.fromkeys(("warning", "unchecked", "doubtful", "undefined", "indistinguishable"), "warn"),
    **dict.fromkeys(
        ("failed", "allowed", "worse", "invalid", "found", "leakage found", "wrong audit"), "bad"
    ),
}


@attrs.frozen
class State:
    """A status in one word. Its colour only repeats what the word says."""

    word: str

    @property
    def tone(self) -> str:
        return _TONES.get(self.word, "")


@attrs.frozen
class Stacked:
    text: str
    below: str

    @classmethod
    def estimate(cls, value: float | None, low: float | None, high: float | None) -> "Stacked":
        return cls(number(value), span(low, high))


Cell: TypeAlias = str | State | Stacked


@attrs.frozen
class Grid:
    macro: ClassVar[str] = "grid"
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numbers: Sequence[int] = ()
    """The columns that align to the right."""
    title: str = ""
    note: str = ""
    folded: bool = False

    @property
    def has_dash(self) -> bool:
        return any(getattr(cell, "text", cell) == number(None) for row in self.rows for cell in row)

    def without_empty_columns(self) -> "Grid":
        kept = [k for k in range(len(self.header)) if any(row[k] for row in self.rows)]
        return attrs.evolve(
            self,
            header=[self.header[k] for k in kept],
            rows=[[row[k] for k in kept] for row in self.rows],
            numbers=[place for place, k in enumerate(kept) if k in self.numbers],
        )


@attrs.frozen
class Picture:
    macro: ClassVar[str] = "picture"
    title: str
    caption: str
    source: str


@attrs.frozen
class Findings:
    macro: ClassVar[str] = "findings"
    findings: Sequence[Finding]

    def entries(self, severity: str) -> list[tuple[State, Finding]]:
        return [(State(x.severity), x) for x in self.findings if x.severity == severity]


@attrs.frozen
class Bullets:
    macro: ClassVar[str] = "bullets"
    lines: Sequence[str]


@attrs.frozen
class Text:
    macro: ClassVar[str] = "text"
    words: str
    style: str = ""


Block: TypeAlias = Grid | Picture | Findings | Bullets | Text


@attrs.frozen
class Tile:
    name: str
    value: Cell
    below: str = ""


@attrs.frozen(kw_only=True)
class Page:
    title: str
    subtitle: str = ""
    verdict: str
    alarming: bool = False
    """Whether the verdict opens with a leak."""
    tiles: Sequence[Tile]
    sections: Mapping[str, Sequence[Block]]
    """By title. An empty one is left out."""


def rest(shown: int, total: int, what: str, where: str) -> str:
    """Where to find what a bounded table leaves out."""
    return f"Shown: {shown:,} of {total:,} {what}. All are in {where}." if shown < total else ""


def pictures(draw: Callable[[], Mapping[str, Figure]]) -> Iterator[Block]:
    """A figure that fails becomes a note, so that a plugin's fault never costs a result."""
    try:
        with drawing.style():
            figures = dict(draw())
    except Exception as error:
        yield _failure("The figures", error)
        return
    for title, figure in list(figures.items())[:_MOST_FIGURES]:
        try:
            image = base64.b64encode(drawing.svg(figure).encode()).decode()
            yield Picture(title, str(figure.get_label()), f"data:image/svg+xml;base64,{image}")
        except Exception as error:
            yield _failure(f"The figure “{title}”", error)
    if note := rest(_MOST_FIGURES, len(figures), "figures", "heldout.figures(result)"):
        yield Text(note, "soft")


def _failure(what: str, error: Exception) -> Text:
    return Text(f"{what} could not be drawn. {type(error).__name__}: {error}", "problem")
