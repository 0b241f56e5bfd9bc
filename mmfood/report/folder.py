"""An output folder. It holds one run, and replaces only files that mmfood wrote and nobody changed."""

import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mmfood.data.ledger import Ledger, files_under
from mmfood.errors import InputError, abridge
from mmfood.files import PathLike, as_bytes, digest, file_digest, write_file

_STAGING = ".mmfood-next"
_SET_ASIDE = "before_upgrade"
# Their folders hold hours of work, or the data that another command is reading.
_KEPT_FROM_OTHER_COMMANDS = ("audit", "demo")


class OutputFolder:
    """Creating it checks the folder. Then call `begin`, `write` each file, and `finish`.

    An earlier run stays whole until `finish`, since the new files wait in a hidden folder. Several
    processes may write, if one of them begins before and finishes after all.

    Args:
        names: The files and folders in it that the command may write.
        resumes: Whether the command goes on from the earlier run's files, and so writes in place.
    """

    def __init__(self, path: PathLike, command: str, names: Iterable[str], resumes: bool = False) -> None:
        self.path, self._command = Path(path), command
        if self.path.is_file():
            raise InputError(f"{self.path}: is a file. Name a folder for the results.")
        self._ledger = Ledger(self.path)
        if self._ledger.command in _KEPT_FROM_OTHER_COMMANDS and self._ledger.command != command:
            raise InputError(
                f"{self.path}: holds the results of `mmfood {self._ledger.command}`. Choose another folder."
            )
        self._earlier = {name for name in self._ledger.digests if (self.path / name).is_file()}
        self._require_ours(self._earlier | {file for name in names for file in files_under(self.path, name)})
        self._target = self.path / _STAGING if self._earlier and not resumes else self.path

    def begin(self) -> None:
        shutil.rmtree(self.path / _STAGING, ignore_errors=True)
        self._ledger.save(self._command, self._listed(self._earlier), self._ledger.settings)

    def write(self, name: str, content: bytes | str) -> str:
        """Write a file, and give its name back."""
        content = as_bytes(content)
        if self._target == self.path:
            self._make_way(name)
        self._ledger.note(name, digest(content))
        write_file(self._target / name, content)
        return name

    def finish(self, settings: Mapping[str, object], keep: Collection[str] = ()) -> None:
        """Put the new files in place, and remove the earlier run's other files, except those to `keep`.

        `settings` say in mmfood.json what the run was made with.
        """
        written = self._ledger.read_journals()
        stale = self._earlier - written - set(keep)
        staged = written if self._target != self.path else set()
        self._require_ours(name for name in stale | staged if (self.path / name).exists())
        for name in stale:
            self._remove(name)
        for name in staged:
            self._remove(name)
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self._target / name).replace(self.path / name)
        self._ledger.unverified -= written
        self._ledger.save(self._command, self._listed(self._earlier - stale | written), settings)
        shutil.rmtree(self.path / _STAGING, ignore_errors=True)

    def _listed(self, names: Iterable[str]) -> dict[str, str]:
        """The digest of each file that was found to be ours."""
        listed = {}
        for name in names:
            known = self._ledger.digests[name]
            listed[name] = next(iter(known)) if len(known) == 1 else file_digest(self.path / name)
        return listed

    def _require_ours(self, names: Iterable[str]) -> None:
        if others := sorted(name for name in names if not self._ledger.owns(name)):
            raise InputError(
                f"{self.path}: holds files that mmfood didn't write, or that have changed since: "
                f"{abridge(others, 3)}. They are untouched. Move them away, or choose another folder."
            )

    def _make_way(self, name: str) -> None:
        if (self.path / name).exists():
            if not self._ledger.owns(name):  # Another process may have written it: a split is padded with repeats.
                self._ledger.read_journals()
            self._require_ours([name])
            if name in self._ledger.unverified:
                self._remove(name)

    def _remove(self, name: str) -> None:
        """Delete a file and the folders that this leaves empty. One that may have been changed is only moved."""
        path = self.path / name
        if name in self._ledger.unverified and path.exists():
            aside = self.path / _SET_ASIDE / name
            aside.parent.mkdir(parents=True, exist_ok=True)
            path.replace(aside)
            self._ledger.unverified.discard(name)
        path.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self.path / parent).rmdir()
