import base64
import io
import re

import numpy as np
import pytest
from helpers import block, exif, noise, save
from PIL import Image
from pycocotools import mask as coco_mask

from mmfood import InputError
from mmfood.data.checks import count_pixels, label_problems
from mmfood.data.own import list_own

CORNERS = [[3, 2], [15, 2], [15, 11], [3, 11]]


def labelme(*shapes, photo="a.jpg", size=(32, 24)):
    shapes = [dict(label=label, shape_type=kind, points=points) for label, kind, points in shapes]
    return dict(shapes=shapes, imagePath=f"..\\img\\{photo}", imageWidth=size[0], imageHeight=size[1])


def coco(*regions, size=(32, 24)):
    return dict(
        images=[dict(id=5, file_name="img\\a.jpg", width=size[0], height=size[1])],
        categories=[dict(id=40, name="soup"), dict(id=7, name="rice")],
        annotations=[dict(dict(id=i, image_id=5, category_id=7), **region) for i, region in enumerate(regions)],
    )


def only_mask(root, **options):
    split = list_own(root, "train", **options)
    assert split.problems == []
    (sample,) = split.samples
    return split.classes, sample.mask(split.classes)


@pytest.fixture
def root(tmp_path):
    save(tmp_path / "train/img/a.jpg", noise())
    return tmp_path


def test_names_litter_and_letter_case(tmp_path):
    names = ["day 1/lunch v1.2", "便当", "crème"]
    for name in names:
        save(tmp_path / f"Train/Images/{name}.JPG", noise())
        save(tmp_path / f"Train/Masks/{name}.PNG".replace("è", "e\u0300"), block(1))
    for litter in (".DS_Store", "._便当.JPG", "Thumbs.db"):
        save(tmp_path / "Train/Images" / litter, "litter")
    save(tmp_path / "classes.txt", "background\nrice")
    split = list_own(tmp_path, "train")
    assert (split.problems, sorted(sample.name for sample in split.samples)) == ([], sorted(names))


def test_labelme_shapes(root):
    shapes = (
        ("Rice", "polygon", CORNERS),
        ("rice ", "rectangle", [[30, 22], [28, 20]]),
        ("egg", "circle", [[8, 18], [8, 21]]),
    )
    save(root / "train/labelme/renamed.json", labelme(*shapes))
    classes, mask = only_mask(root)
    assert [name.lower() for name in classes] == ["background", "egg", "rice"]
    expected = block(2)
    expected[20:23, 28:31] = 2
    assert np.array_equal(mask == 2, expected == 2)
    distance = np.hypot(*(np.indices(mask.shape) - np.array([18, 8])[:, None, None]))
    assert (mask[distance <= 3] == 1).all() and (mask[distance >= 4] != 1).all()


def test_labelme_bitmaps_and_ignored_regions(root):
    picture = io.BytesIO()
    Image.new("L", (13, 10), 1).save(picture, "PNG")
    content = labelme(("rice", "mask", [[3, 2], [15, 11]]), ("__ignore__", "rectangle", [[0, 23], [31, 23]]))
    content["shapes"][0]["mask"] = base64.b64encode(picture.getvalue()).decode()
    save(root / "train/labelme/a.json", content)
    _, mask = only_mask(root)
    assert np.array_equal(mask[:-1], block(1)[:-1]) and (mask[-1] == 255).all()


def test_a_class_list_without_background_keeps_its_first_food(root):
    save(root / "train/labelme/a.json", labelme(("rice", "polygon", CORNERS)))
    save(root / "classes.txt", "rice\nsoup")
    classes, mask = only_mask(root)
    assert classes == ("background", "rice", "soup") and np.array_equal(mask, block(1))


def run_lengths(mask):
    changes = np.flatnonzero(np.diff(np.r_[0, mask.ravel("F"), 2]))
    return dict(size=list(mask.shape), counts=np.diff(np.r_[0, changes]).tolist())


@pytest.mark.parametrize(
    "segmentation",
    [
        [[3, 2, 16, 2, 16, 12, 3, 12]],
        run_lengths(block(1)),
        dict(size=[24, 32], counts=coco_mask.encode(np.asfortranarray(block(1)))["counts"].decode()),
    ],
    ids=["polygon", "run lengths", "compressed"],
)
def test_coco_regions_lie_over_crowds(root, segmentation):
    crowd = dict(category_id=40, iscrowd=1, segmentation=run_lengths(np.ones((24, 32), int)))
    save(root / "train/coco.json", coco(dict(segmentation=segmentation), crowd))
    classes, mask = only_mask(root)
    assert classes == ("background", "rice", "soup") and np.array_equal(mask, 2 - block(1))


@pytest.mark.parametrize(("name", "content"), [("labelme/a.json", labelme()), ("coco.json", coco())])
def test_a_photo_with_no_food(root, name, content):
    save(root / "train" / name, content)
    assert not only_mask(root)[1].any()


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1)])
@pytest.mark.parametrize("kind", ["masks", "labelme", "coco"])
def test_annotations_describe_the_photo_as_shown(tmp_path, kind, orientation, turns):
    """A square photo passes any size check, so the food must be seen to lie under its label."""
    from mmfood.seg.datasets import FoodSegDataset
    from mmfood.seg.transforms import LoadMask, LoadPhoto

    shown = np.zeros((32, 32), np.uint8)
    shown[2:12, 3:16] = 1
    save(
        tmp_path / "train/img/a.jpg",
        np.rot90(shown * 255, -turns).copy(),
        exif=exif(orientation),
        quality=100,
    )
    save(tmp_path / "classes.txt", "background\nrice")
    save(tmp_path / "train/masks/a.png", shown)
    save(tmp_path / "train/labelme/a.json", labelme(("rice", "polygon", CORNERS), size=(32, 32)))
    save(tmp_path / "train/coco.json", coco(dict(segmentation=run_lengths(shown)), size=(32, 32)))
    for upright in (True, False):
        pipeline = [LoadPhoto(), LoadMask()]
        item = FoodSegDataset(data_root=str(tmp_path), ann_format=kind, upright=upright, pipeline=pipeline)[0]
        assert np.array_equal(item["img"][..., 0] > 127, item["gt_seg_map"]) == upright


def test_a_mask_of_the_stored_pixels_names_the_option(root):
    save(root / "train/img/a.jpg", noise(), exif=exif(6))
    save(root / "train/masks/a.png", block(1))
    save(root / "classes.txt", "background\nrice")
    with pytest.raises(InputError, match=r"a\.png.*32x24.*24x32.*upright=False"):
        only_mask(root)


def test_several_formats_need_a_choice(root):
    save(root / "train/coco.json", coco())
    save(root / "train/labelme/a.json", labelme())
    with pytest.raises(InputError, match=r"labelme and coco.*--ann-format"):
        list_own(root, "train")


def test_no_photos(tmp_path):
    save(tmp_path / "train/img/notes.txt", "")
    save(tmp_path / "train/coco.json", coco())
    with pytest.raises(InputError, match="no photos found beside the COCO annotations"):
        list_own(tmp_path, "train")


def problems_of(root):
    splits = {name: list_own(root, name) for name in ("train", "val") if (root / name).exists()}
    counts = {name: count_pixels(split) for name, split in splits.items()}
    return "\n".join(
        [problem for split in splits.values() for problem in split.problems] + label_problems(splits, counts)
    )


def test_masks_of_only_0_and_255_with_several_foods(root):
    save(root / "train/masks/a.png", block(255))
    save(root / "classes.txt", "background\nrice\nsoup")
    assert "only 0 and 255" in problems_of(root)


def test_a_class_that_train_lacks(root):
    save(root / "val/img/b.jpg", noise())
    save(root / "train/masks/a.png", block(1))
    save(root / "val/masks/b.png", block(2))
    save(root / "classes.txt", "background\nrice\nsoup")
    assert "b.png: 'soup' is in val, but in no photo of train" in problems_of(root)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (labelme(("ryce", "polygon", CORNERS)), "label 'ryce' is outside the classes.*Did you mean 'rice'"),
        (labelme(("rice", "cuboid", CORNERS)), "which mmfood doesn't know"),
        (labelme(("rice", "polygon", [[1, 2], [3, float("nan")], [5, 6]])), "not a number"),
        (labelme(size=(64, 48)), "is 64x48"),
        ('{"shapes": [', "not valid JSON"),
        ({}, "'shapes' is missing"),
    ],
)
def test_bad_labelme_files_are_named(root, content, cause):
    save(root / "train/labelme/a.json", labelme(("rice", "polygon", CORNERS)))
    save(root / "val/img/a.jpg", noise())
    save(root / "val/labelme/a.json", content)
    assert re.fullmatch(rf".*val/labelme/a\.json.*{cause}.*", problems_of(root))


def test_masks_that_extend_a_model_must_name_their_foods(root):
    known = ("background", "rice", "egg")
    save(root / "train/masks/a.png", block(255))
    with pytest.raises(InputError, match="don't name their food"):
        only_mask(root, extends=known)
    with pytest.raises(InputError, match="that names their values"):
        only_mask(root, classes=known)
    for class_list, value in (("background\nwaffle", 255), ("0 tray\n3 waffle", 3)):
        save(root / "train/masks/a.png", block(value))
        save(root / "classes.txt", class_list)
        for options in (dict(extends=known), dict(classes=(*known, "waffle"))):
            classes, mask = only_mask(root, **options)
            assert classes == (*known, "waffle") and np.array_equal(mask, block(3))
