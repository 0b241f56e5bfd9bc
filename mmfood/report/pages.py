"""HTML pages that open from disk. Everything in them is escaped, so users' names stay text."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from mmfood.files import write_text


@dataclass
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[Any]] = ()
    """A header row, then the others."""
    pictures: Sequence[Path] = ()
    captions: Sequence[str] = ()


@dataclass
class Card:
    """One photo in a gallery."""

    name: str
    picture: str
    """Its path from the page."""
    values: Mapping[str, float | None]
    """What the gallery can be sorted by. The first is the default."""
    lines: list[str]
    tags: dict[str, list[str]] = field(default_factory=dict)
    """What the gallery can be filtered by."""


@dataclass
class Gallery:
    cards: Sequence[Card]
    review_key: str | None = None
    """If set, each card can be marked, and the browser remembers the marks under this key."""


def number(value: Any, digits: int = 2) -> str:
    """A score as a table shows it. None and NaN are undefined."""
    return "n/a" if value is None or value != value else f"{value:.{digits}f}"


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = dict(separators=(",", ":"))
    return environment.get_template("page.html")


def write_page(
    path: Path,
    title: str,
    notes: Sequence[str],
    sections: Sequence[Section] = (),
    gallery: Gallery | None = None,
) -> None:
    def link(picture: Path) -> str:
        return quote(os.fsencode(Path(os.path.relpath(picture, path.parent)).as_posix()))

    data = gallery and dict(
        cards=[vars(card) | dict(picture=quote(os.fsencode(card.picture))) for card in gallery.cards],
        reviewKey=gallery.review_key,
    )
    write_text(path, _template().render(title=title, notes=notes, sections=sections, gallery=data, link=link))


def describe_settings(metrics: Any) -> list[str]:
    """The notes that head a test's page."""
    settings = metrics["settings"]
    sampling = f"{settings['mc_samples']} samples" if settings["mc_samples"] else "Dropout off"
    return [
        f"{settings['checkpoint']} on {settings['photos']} photos of {settings['data']}.",
        f"{sampling}, seed {settings['seed']}.",
    ]
