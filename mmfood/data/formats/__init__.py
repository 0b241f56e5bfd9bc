"""A reader for each format that labelling tools export. Each is a module that follows `Reader`."""

from mmfood.data.formats import coco, cvat, labelme, masks, yolo
from mmfood.data.formats.export import Reader

READERS: dict[str, Reader] = dict(masks=masks, labelme=labelme, coco=coco, yolo=yolo, cvat=cvat)
"""By the name that `--ann-format` takes."""
