"""Remembers which files of an output folder mmfood wrote, and with what content."""

import json
import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import mmfood
from mmfood.data.folders import OUTPUT_MARKER, list_files
from mmfood.data.text import expecting, read_json
from mmfood.errors import InputError
from mmfood.files import file_digest, json_text, write_file

FORMAT_VERSION = 2
_JOURNALS = ".mmfood-journals"
_VERSION_1_NAMES = (
    *("masks", "uncertainty", "unsure", "panels", "plots", "suggested", "state", "plates", "dishes"),
    *("report.html", "metrics.json", "predictions.csv", "ranking.csv", "audit.json"),
)


def files_under(folder: Path, name: str) -> Iterator[str]:
    """The file called `name`, or all those in the folder called so, by their paths below `folder`."""
    path = folder / name
    if path.is_dir():
        yield from (file.relative_to(folder).as_posix() for file in list_files(path, suffixes=[""]))
    elif path.exists():
        yield name


class Ledger:
    """mmfood.json lists a finished run's files. Until then, each process notes its own in a journal."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._journal = folder / _JOURNALS / f"{uuid.uuid4().hex}.jsonl"
        self.command: str | None = None
        self.settings: Mapping[str, object] = {}
        self.digests: dict[str, set[str]] = defaultdict(set)
        """For each file, every content that mmfood gave it."""
        self.unverified: set[str] = set()
        """Files of a folder of version 1, which kept no list. Somebody may have changed them."""
        if (folder / OUTPUT_MARKER).exists():
            self._read_marker(folder / OUTPUT_MARKER)
        self.read_journals()
        # The list may have come with a download, so it has no say outside its folder.
        for name in [name for name in self.digests if not (folder / name).resolve().is_relative_to(folder.resolve())]:
            del self.digests[name]

    def owns(self, name: str) -> bool:
        return name in self.digests and file_digest(self._folder / name) in self.digests[name]

    def note(self, name: str, digest: str) -> None:
        """Call it before writing the file, so that a kill in between leaves no file unlisted."""
        self._journal.parent.mkdir(parents=True, exist_ok=True)
        with self._journal.open("a", encoding="utf-8") as journal:
            journal.write(json.dumps([name, digest]) + "\n")
        self.digests[name].add(digest)

    def read_journals(self) -> set[str]:
        """Take in what all processes have noted, and give those files' names."""
        noted = set()
        for journal in sorted((self._folder / _JOURNALS).glob("*.jsonl")):
            for line in journal.read_text(encoding="utf-8").splitlines():
                with suppress(ValueError):  # A kill can cut the last line short.
                    name, digest = json.loads(line)
                    self.digests[name].add(digest)
                    noted.add(name)
        return noted

    def save(self, command: str, files: Mapping[str, str], settings: Mapping[str, object]) -> None:
        """Replace the marker and the journals by this list of names and digests."""
        content = dict(
            format_version=FORMAT_VERSION,
            mmfood_version=mmfood.__version__,
            command=command,
            settings=settings,
            files=dict(sorted(files.items())),
            unverified=sorted(self.unverified & files.keys()),
        )
        write_file(self._folder / OUTPUT_MARKER, json_text(content))
        shutil.rmtree(self._folder / _JOURNALS, ignore_errors=True)

    def _read_marker(self, path: Path) -> None:
        marker = read_json(path)
        with expecting(path, "mmfood"):
            if marker["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path}: written by a newer mmfood. Upgrade, or choose another --out.")
            if marker["format_version"] == 1:
                self._adopt_version_1()
                return
            self.command, self.unverified = marker["command"], set(marker["unverified"])
            self.settings = marker["settings"]
            for name, digest in marker["files"].items():
                self.digests[name].add(digest)

    def _adopt_version_1(self) -> None:
        self.command = "audit" if (self._folder / "state").is_dir() else None
        for top in _VERSION_1_NAMES:
            for name in files_under(self._folder, top):
                if top not in ("masks", "suggested") or _is_saved_as_in_version_1(self._folder / name):
                    self.digests[name].add(file_digest(self._folder / name))
                    self.unverified.add(name)


def _is_saved_as_in_version_1(mask: Path) -> bool:
    """Whether a PNG has a palette and the fastest compression. An editor leaves a mask otherwise."""
    content = mask.read_bytes()
    first_block = content.partition(b"IDAT")[2]
    return b"PLTE" in content and first_block.startswith(b"\x78\x01")
