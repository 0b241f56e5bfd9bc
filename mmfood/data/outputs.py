"""Tells mmfood's own outputs from the user's files, where they share a folder."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mmfood.data.folders import OUTPUT_MARKER
from mmfood.data.ledger import Ledger
from mmfood.data.places import split_at

_RESULT_FOLDERS = ("panels", "plots", "unsure", "uncertainty", "suggested", "state", "log", "before_upgrade")
_OUTLINES = ("labelme", "coco.json")


def holds_results(folder: Path) -> bool:
    """Whether this is a folder of an output that no dataset can use, such as its panels."""
    return folder.name in _RESULT_FOLDERS and (folder.parent / OUTPUT_MARKER).exists()


def holds_no_photos(folder: Path) -> bool:
    """Whether the folder's pictures, if it has any, are ones that mmfood drew."""
    return holds_results(folder) or (folder.name == "masks" and (folder.parent / OUTPUT_MARKER).exists())


@dataclass
class Outputs:
    """What mmfood wrote below a dataset's root. What `predict` wrote into a split counts as the user's."""

    results: set[Path] = field(default_factory=set)
    """Files that are never data."""
    drafts: set[Path] = field(default_factory=set)
    """Predicted annotations that nobody has changed."""
    corrected: set[Path] = field(default_factory=set)

    @classmethod
    def among(cls, files: Iterable[Path], root: Path) -> Outputs:
        outputs = cls()
        for marker in (path for path in files if path.name == OUTPUT_MARKER):
            outputs.results.add(marker)
            outputs.add(marker.parent, is_root=marker.parent == root)
        return outputs

    def add(self, folder: Path, is_root: bool) -> None:
        ledger = Ledger(folder)
        tops = {name: name.partition("/")[0] for name in ledger.digests if (folder / name).is_file()}
        is_prediction = "predictions.csv" in tops and "metrics.json" not in tops
        is_split = is_prediction and not is_root and split_at(folder)
        has_outlines = any(top in _OUTLINES for top in tops.values())
        for name, top in tops.items():
            if top not in ("masks", "classes.txt", *_OUTLINES) or not (is_prediction or (is_root and has_outlines)):
                self.results.add(folder / name)
            elif top == "classes.txt" and not is_root:
                continue  # It describes the masks beside it, and no others.
            elif not is_split:
                is_spare = has_outlines and top == "masks"  # The outlines say the same.
                unchanged = self.results if is_spare else self.drafts
                (unchanged if ledger.owns(name) else self.corrected).add(folder / name)
