"""Food segmentation and recognition that says how far each answer can be trusted."""

from mmfood.errors import InputError
from mmfood.shipped import config

__version__ = "0.1.0"
__all__ = ["InputError", "config"]
