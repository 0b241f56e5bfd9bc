"""Food segmentation and recognition that says how far each answer can be trusted."""

from typing import TYPE_CHECKING

from mmfood.errors import InputError
from mmfood.shipped import config

if TYPE_CHECKING:
    from mmfood.answers import Inferencer

__version__ = "0.2.0"
__all__ = ["Inferencer", "InputError", "config"]


def __getattr__(name: str) -> object:
    """Imports the inferencer on first use, so that `mmfood --help` answers at once."""
    if name != "Inferencer":
        raise AttributeError(f"module 'mmfood' has no attribute {name!r}")
    from mmfood.answers import Inferencer

    return Inferencer
