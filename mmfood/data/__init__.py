"""Photos, masks, tables and dataset layouts. Imports neither torch nor OpenMMLab."""

from mmfood.data.classes import IGNORE
from mmfood.data.dishes import DishListing, DishPhoto
from mmfood.data.photos import image_size, read_photo
from mmfood.data.samples import Listing, Sample

__all__ = ["IGNORE", "DishListing", "DishPhoto", "Listing", "Sample", "image_size", "read_photo"]
