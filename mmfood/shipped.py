"""Finds the configs and the models that come with mmfood."""

from pathlib import Path

from mmfood.errors import InputError, suggest

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the configs inside the package, and a checkout beside it.
CONFIG_DIR = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
MODEL_DIR = _PACKAGE / "models"


def config(name: str) -> str:
    """The path of a shipped config, such as ``bayes_gourmetnet_uec`` or ``_base_/runtime_seg.py``."""
    path = CONFIG_DIR / f"{name.removesuffix('.py')}.py"
    if not path.is_file():
        hint = suggest(path.stem, (shipped.stem for shipped in CONFIG_DIR.glob("*.py")))
        raise InputError(f"{name}: no such config, as a file or among those in {CONFIG_DIR}.{hint}")
    return str(path)


def model(name: object) -> Path | None:
    """The file of a shipped model, such as ``myfood``. None if a file or a run in the current folder has that name."""
    shipped = {path.stem: path for path in MODEL_DIR.glob("*.pth")}
    if name not in shipped or Path(str(name)).is_file() or Path(str(name), "last_checkpoint").exists():
        return None
    return shipped[str(name)]
