"""HTML pages that open from disk. Everything in them is escaped, so users' names stay text."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2

from mmfood.report.tables import Table


@dataclass
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    table: Table = ()
    pictures: Sequence[str] = ()
    """Their paths from the page."""
    captions: Sequence[str] = ()


@dataclass
class GalleryEntry:
    """One photo in a gallery."""

    name: str
    picture: str
    """Its path from the page."""
    values: Mapping[str, float | None]
    """What the gallery can be sorted by. The first is the default, and the second breaks ties."""
    lines: list[str]
    tags: dict[str, list[str]] = field(default_factory=dict)
    """What the gallery can be filtered by."""


@dataclass
class Gallery:
    entries: Sequence[GalleryEntry]
    review_key: str | None = None
    """If set, each photo can be marked, and the browser remembers the marks under this key."""


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = dict(separators=(",", ":"))
    return environment.get_template("page.html")


def _link(path: str) -> str:
    return quote(os.fsencode(path))


def page_html(
    title: str, notes: Sequence[str], sections: Sequence[Section] = (), gallery: Gallery | None = None
) -> str:
    data = None
    if gallery:
        cards = [vars(entry) | dict(picture=_link(entry.picture)) for entry in gallery.entries]
        data = dict(cards=cards, reviewKey=gallery.review_key)
    return _template().render(title=title, notes=notes, sections=sections, gallery=data, link=_link)


def describe_test(settings: Mapping[str, object]) -> list[str]:
    """The notes that head a test's page."""
    sampling = f"{settings['mc_samples']} samples" if settings["mc_samples"] else "Dropout off"
    return [
        f"{settings['checkpoint']} on {settings['photos']} photos of {settings['data']}.",
        f"{sampling}, seed {settings['seed']}.",
    ]
