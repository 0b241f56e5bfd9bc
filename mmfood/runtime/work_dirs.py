"""Where a run keeps its checkpoints."""

from pathlib import Path, PureWindowsPath

from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.runtime.weights import read_checkpoint

POINTER = "last_checkpoint"


def last_checkpoint(work_dir: PathLike) -> Path | None:
    """The checkpoint that the file `last_checkpoint` names, also after the folder was moved."""
    pointer = Path(work_dir, POINTER)
    if not pointer.is_file():
        return None
    named = pointer.read_text(encoding="utf-8").strip()
    here = moved_to(Path(work_dir), named)
    return here if here.is_file() else Path(named)


def moved_to(folder: Path, stored_path: str) -> Path:
    """The file of that name in `folder`. Windows paths take both kinds of slash."""
    return folder / PureWindowsPath(stored_path).name


def chosen_checkpoint(work_dir: PathLike) -> Path:
    """The run's best checkpoint if its config has `save_best`, and otherwise its last."""
    last = last_checkpoint(work_dir)
    if last is None:
        raise InputError(f"{work_dir}: holds no last_checkpoint file. Train first, or name a CHECKPOINT.")
    if not any(last.parent.glob("best_*.pth")):
        return last
    notes = read_checkpoint(last).get("message_hub", {}).get("runtime_info", {})
    # With several scores to watch, the first one chooses.
    named = [moved_to(last.parent, path) for key, path in notes.items() if key.startswith("best_ckpt")]
    return next((path for path in named if path.is_file()), last)


def newest_run(parent: PathLike = "work_dirs") -> Path:
    pointers = list(Path(parent).rglob(POINTER))
    if not pointers:
        raise InputError(f"{parent}/ holds no trained run. Train first, or name a CONFIG and a CHECKPOINT.")
    return max(pointers, key=lambda pointer: pointer.stat().st_mtime_ns).parent
