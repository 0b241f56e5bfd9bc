"""The user's own segmentation data: photos with PNG masks, LabelMe files or a COCO file."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from mmfood.data.classes import classes_from_labels, read_classes
from mmfood.data.coco import read_coco
from mmfood.data.folders import (
    child,
    list_files,
    name_key,
    require,
    require_split,
    split_folder,
    stem_below,
    unique_names,
    unread_note,
)
from mmfood.data.labelme import read_labelme
from mmfood.data.samples import Drawing, Listing, MaskFile, Sample
from mmfood.errors import InputError

ANNOTATION_FORMATS = {"masks": "masks", "labelme": "labelme", "coco": "coco.json"}


def list_own(
    root: Path,
    split: str,
    ann_format: str | None = None,
    upright: bool = True,
    classes: tuple[str, ...] | None = None,
) -> Listing[Sample]:
    """List a split. `classes` numbers the labels of LabelMe and COCO files, which give names."""
    folder = require_split(root, split)
    ann_format = _choose_format(folder, ann_format)
    listing, labels = _list_split(folder, ann_format, upright)
    if ann_format == "masks":
        class_list = child(root, "classes.txt")
        listing.classes = _mask_classes(require(root, "classes.txt"), classes) if class_list or not classes else classes
    elif classes:
        listing.classes = classes
    else:
        train = split_folder(root, "train") or folder
        if train != folder:
            labels = _list_split(train, _choose_format(train, ann_format), upright)[1]
        listing.classes = _named_classes(root, labels)
    return listing


def _mask_classes(class_list: Path, trained: tuple[str, ...] | None) -> tuple[str, ...]:
    if not trained:
        return read_classes(class_list)
    return read_classes(class_list, lambda _, names: "background" if names[0] == trained[0] else "food")


def _named_classes(root: Path, labels: list[str]) -> tuple[str, ...]:
    if not (class_list := child(root, "classes.txt")):
        return classes_from_labels(labels)
    return read_classes(class_list, lambda *_: "food")  # The shapes name their foods, so none can shift.


def formats_in(folder: Path) -> list[str]:
    return [name for name, entry in ANNOTATION_FORMATS.items() if child(folder, entry)]


def _choose_format(folder: Path, ann_format: str | None) -> str:
    if ann_format and ann_format not in ANNOTATION_FORMATS:
        raise InputError(f"ann_format={ann_format!r} is unknown. Choose from {', '.join(ANNOTATION_FORMATS)}.")
    candidates = [ann_format] if ann_format else list(ANNOTATION_FORMATS)
    require(folder, *(ANNOTATION_FORMATS[name] for name in candidates))
    present = [name for name in formats_in(folder) if name in candidates]
    if len(present) > 1:
        raise InputError(f"{folder}: holds {' and '.join(present)} annotations. Pick one with --ann-format.")
    return present[0]


class _Photos:
    """A split's photos, found by the path, the stem or the file name that an annotation gives."""

    def __init__(self, folder: Path) -> None:
        paths = list_files(folder)
        if not paths:
            raise InputError(f"{folder}: no photos found. Put JPEG, PNG, WebP or HEIC files there.")
        self.folder = folder
        self.names = dict(zip(paths, unique_names(paths, [folder] * len(paths)), strict=True))
        self._by_key: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            for key in (path.relative_to(folder).as_posix(), stem_below(path, folder), f"*/{path.name}"):
                self._by_key[name_key(key)].append(path)

    def find(self, source: Path, *keys: str) -> Path:
        matches = [self._by_key.get(name_key(key), []) for key in keys]
        for match in matches:
            if len(match) == 1:
                return match[0]
        if several := next(filter(None, matches), None):
            raise InputError(f"{source}: fits both {several[0]} and {several[1]}. Rename one.")
        raise InputError(f"{source}: its photo {keys[0]!r} is missing from {self.folder}.")


def _list_split(folder: Path, ann_format: str, upright: bool) -> tuple[Listing[Sample], list[str]]:
    """The split without its classes, and the labels that its annotations name."""
    listing, photos = Listing[Sample](folder, ()), _Photos(require(folder, "img", "images"))
    listing.notes += filter(None, [unread_note(photos.folder)])
    source = require(folder, ANNOTATION_FORMATS[ann_format])
    annotated: dict[Path, MaskFile | Drawing] = {}
    unreadable: set[str] = set()
    labels: list[str] = []

    def attach(annotation: MaskFile | Drawing, *keys: str) -> None:
        photo = photos.find(annotation.path, *keys)
        if photo in annotated:
            raise InputError(f"{annotation.path}: {photo} is already annotated in {annotated[photo].path}.")
        annotated[photo] = annotation

    if ann_format == "coco":
        labels, drawings = read_coco(source)
        for file_name, drawing in drawings:
            parts = PurePosixPath(file_name).parts
            tails = ("/".join(parts[start:]) for start in range(1, len(parts)))
            with listing.collecting():
                attach(drawing, file_name, *tails, f"*/{PurePosixPath(file_name).name}")
    elif ann_format == "labelme":
        for path in list_files(source, [".json"]):
            unreadable.add(stem := stem_below(path, source))
            with listing.collecting():
                file_name, drawing = read_labelme(path)
                labels += (shape.label for shape in drawing.shapes)
                attach(drawing, stem, f"*/{file_name}")
        labels.sort(key=name_key)
    else:
        for path in list_files(source, [".png"]):
            with listing.collecting():
                attach(MaskFile(path), stem_below(path, source))

    for photo, name in photos.names.items():
        if photo in annotated:
            listing.samples.append(Sample(name, photo, annotated[photo], upright))
        elif name not in unreadable:
            listing.problems.append(
                f"{photo}: its annotation is missing from {source}. Add one (an empty one if the photo "
                "shows no food), or remove the photo."
            )
    return listing, labels
