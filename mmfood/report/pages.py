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
    terms: Mapping[str, str] = field(default_factory=dict)
    """What the table's words mean."""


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
    original: str | None = None
    """The photo's own path from the page."""
    version: str | None = None
    """Changes with the annotation. A mark holds only for the version that it judged."""


@dataclass
class Review:
    """Under which names the browser remembers a page's marks."""

    data: str
    audit: str


@dataclass
class Gallery:
    entries: Sequence[GalleryEntry]
    is_wide: bool = True
    """Whether a picture needs the page's whole width."""
    lower_is_worse: Sequence[str] = ()
    """Among the entries' values."""
    review: Review | None = None
    """If set, each photo can be marked."""


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = dict(separators=(",", ":"))
    return environment.get_template("page.html")


def _link(path: str) -> str:
    return quote(os.fsencode(path))


def path_from(folder: Path, file: Path) -> str | None:
    """A file's path from a page in that folder. None on another drive, which has none."""
    try:
        return Path(os.path.relpath(file, folder.resolve())).as_posix()
    except ValueError:
        return None


def _gallery_data(gallery: Gallery) -> dict[str, object]:
    cards = [
        vars(entry) | dict(picture=_link(entry.picture), original=entry.original and _link(entry.original))
        for entry in gallery.entries
    ]
    keys = None
    if review := gallery.review:
        keys = dict(
            key=f"mmfood-review-2-{review.data}", earlierKey=f"mmfood-review-1-{review.data}", audit=review.audit
        )
    return dict(cards=cards, review=keys, isWide=gallery.is_wide, lowerIsWorse=gallery.lower_is_worse)


def page_html(
    title: str, notes: Sequence[str], sections: Sequence[Section] = (), gallery: Gallery | None = None
) -> str:
    data = _gallery_data(gallery) if gallery else None
    return _template().render(title=title, notes=notes, sections=sections, gallery=data, link=_link)


def describe_test(settings: Mapping[str, object]) -> list[str]:
    """The notes that head a test's page."""
    sampling = f"{settings['mc_samples']} samples" if settings["mc_samples"] else "Dropout off"
    return [
        f"{settings['checkpoint']} on {settings['photos']} photos of {settings['data']}.",
        f"{sampling}, seed {settings['seed']}.",
    ]
