"""Finds the configs that come with mmfood."""

from pathlib import Path

from mmfood.errors import InputError, suggest

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the configs inside the package, and a checkout beside it.
CONFIG_DIR = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def config(name: str) -> str:
    """The path of a shipped config, such as ``bayes_gourmetnet_uec`` or ``_base_/runtime_seg.py``."""
    path = CONFIG_DIR / f"{name.removesuffix('.py')}.py"
    if not path.is_file():
        hint = suggest(path.stem, (shipped.stem for shipped in CONFIG_DIR.glob("*.py")))
        raise InputError(f"{name}: no such config, as a file or among those in {CONFIG_DIR}.{hint}")
    return str(path)
