"""What an audit has finished, a file for each photo, so that a killed run goes on where it stopped."""

from pathlib import Path
from typing import Any

from mmfood.data.text import read_json
from mmfood.errors import InputError
from mmfood.files import write_json

FORMAT_VERSION = 1


class AuditState:
    """An entry counts only under the `key` that it was saved with, which names all that it depends on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, name: str, key: str | None = None) -> dict[str, Any] | None:
        path = self._path(name)
        try:
            entry = read_json(path)
        except InputError:
            return None
        if entry["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: written by a newer mmfood. Upgrade, or choose another --out.")
        return entry if key in (None, entry["key"]) else None

    def save(self, name: str, key: str, content: dict[str, Any]) -> None:
        write_json(self._path(name), dict(content, format_version=FORMAT_VERSION, key=key), indent=None)

    def _path(self, name: str) -> Path:
        return self.folder / "photos" / f"{name}.json"
