"""What an audit has finished, a file for each photo, so that a killed run goes on where it stopped."""

from typing import TypedDict

from mmfood.audit.faults import Dispute, Suspects, guess_extents
from mmfood.audit.measures import Measures
from mmfood.data.text import read_json
from mmfood.errors import InputError
from mmfood.files import json_text
from mmfood.report.folder import OutputFolder

FORMAT_VERSION = 2


class Findings(TypedDict):
    measures: Measures
    suspects: Suspects
    habits: list[Dispute]
    """The corrections that trusted photos lead one to expect."""


def state_file(photo: str) -> str:
    return f"state/photos/{photo}.json"


class AuditState:
    """An entry counts only under the `key` that it was saved with, which names all that it depends on."""

    def __init__(self, folder: OutputFolder) -> None:
        self._folder = folder

    def load(self, photo: str, key: str | None = None) -> Findings | None:
        path = self._folder.path / state_file(photo)
        try:
            entry = read_json(path)
        except InputError:
            return None
        if entry["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: written by a newer mmfood. Upgrade, or choose another --out.")
        if entry["format_version"] == 1:
            entry["suspects"]["extents"] = guess_extents(entry["suspects"])
        if key not in (None, entry["key"]):
            return None
        return Findings(measures=entry["measures"], suspects=entry["suspects"], habits=entry.get("habits", []))

    def save(self, photo: str, key: str, findings: Findings) -> None:
        entry = dict(findings, format_version=FORMAT_VERSION, key=key)
        self._folder.write(state_file(photo), json_text(entry, indent=None))
