"""Exports as they vary beyond the examples."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import EXPORTS, block, noise, save
from PIL import Image

from mmfood import InputError
from mmfood.data.classes import palette
from mmfood.data.masks import mask_png
from mmfood.data.own import list_own
from mmfood.data.own_dishes import list_own_dishes
from mmfood.data.photos import png_bytes
from mmfood.files import write_file
from mmfood.report.folder import OutputFolder

CORNERS = [[3, 2], [15, 2], [15, 11], [3, 11]]
COCO_CORNERS = [3, 2, 16, 2, 16, 12, 3, 12]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


def example(name, root):
    return Path(shutil.copytree(EXPORTS / name, root))


def read(root, split="train", **options):
    """The classes, and each photo's mask by its name."""
    listing = list_own(root, split, **options)
    assert listing.problems == []
    return listing.classes, {sample.name: sample.mask(listing.classes).tolist() for sample in listing.samples}


def labelme(*labels, photo="a.jpg"):
    return dict(shapes=[dict(label=label, points=CORNERS) for label in labels], imagePath=photo)


def coco(*file_names, categories=("rice",)):
    return dict(
        images=[dict(id=index, file_name=name) for index, name in enumerate(file_names)],
        categories=[dict(id=index, name=name) for index, name in enumerate(categories)],
        annotations=[
            dict(id=index, image_id=index, category_id=len(categories) - 1, segmentation=[COCO_CORNERS])
            for index in range(len(file_names))
        ],
    )


RICE = ("background", "rice"), dict(a=block(1).tolist())


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("images/training/a.jpg", "annotations/training/a.png"),
        ("Images/img_dir/train/a.jpg", "Images/ann_dir/train/a.png"),
        ("train/a.png", "train_ann/a.png"),
        ("images/a.png", "labels/a.png"),
        ("a.jpg", "a_mask.png"),
        ("a.jpg", "a.png"),
        ("photos/a.png", "drawn by hand/a.png"),
    ],
)
def test_masks_are_told_from_photos(root, photo, mask):
    save(root / photo, noise())
    save(root / mask, block(1))
    save(root / "classes.txt", "background\nrice")
    assert read(root) == RICE


def test_the_voc_folder_of_labelmes_script(root):
    for folder in ("JPEGImages", "SegmentationClassVisualization", "SegmentationObjectVisualization"):
        save(root / folder / "a.jpg", noise())
    write_file(root / "SegmentationClassPNG/a.png", mask_png(block(1), palette(2)))
    write_file(root / "SegmentationObjectPNG/a.png", mask_png(block(2), palette(3)))
    save(root / "SegmentationClass/a.npy", "")
    save(root / "class_names.txt", "_background_\nrice")
    assert read(root) == (("_background_", "rice"), RICE[1]) and list_own(root, "train").notes == []


def test_the_coco_folder_of_labelmes_script(root):
    for folder in ("JPEGImages", "Visualization"):
        save(root / folder / "a.jpg", noise())
    save(root / "annotations.json", coco("JPEGImages\\a.jpg", categories=("_background_", "rice")))
    assert read(root) == RICE


@pytest.mark.parametrize("folder", ["annotations", "json", "my labels"])
def test_labelme_files_in_a_folder_of_their_own(root, folder):
    save(root / "images/a.jpg", noise())
    save(root / "images/not labelled yet.jpg", noise())
    save(root / folder / "a.json", labelme("rice", photo="C:\\Users\\me\\a.jpg"))
    assert read(root) == RICE and "left out 1 photos that have no annotation" in list_own(root, "train").notes[0]


def test_label_studios_yolo(root):
    save(root / "images/a.jpg", noise())
    shares = (np.reshape(COCO_CORNERS, (4, 2)) / (32, 24)).ravel()
    save(root / "labels/a.txt", "1 " + " ".join(map(str, shares)))
    save(root / "classes.txt", "egg\nrice\n")
    save(root / "notes.json", dict(categories=[dict(id=0, name="egg"), dict(id=1, name="rice")]))
    assert read(root) == (("background", "egg", "rice"), dict(a=block(2).tolist()))


def test_yolos_description_names_the_splits_and_keeps_names_as_text(root):
    for name in ("monday", "friday"):
        save(root / f"images/{name}/{name}.jpg", noise())
        save(root / f"labels/{name}/{name}.txt", "0 0 0 1 0 1 1")
    save(root / "food.yaml", "train: images/monday\nval: [images/friday]\nnames:\n  0: no\n  1: 007")
    classes, masks = read(root, "val")
    assert (classes, list(masks)) == (("background", "no", "007"), ["friday/friday"])


def test_coco_files_name_the_splits_of_one_folder_of_photos(root):
    for name in "ab":
        save(root / f"images/{name}.jpg", noise())
    save(root / "train.json", coco("a.jpg"))
    save(root / "val.json", coco("/content/drive/b.jpg"))
    save(root / "all.json", coco("a.jpg", "b.jpg"))
    assert read(root) == RICE and list(read(root, "val")[1]) == ["b"]


def test_namesakes_in_other_splits_and_subfolders_stay_apart(root):
    places = ["train/img/day 1", "train/img/day 2", "val/img/day 1"]
    for value, place in enumerate(places, start=1):
        save(root / place / "a.jpg", noise())
        save(root / place.replace("img", "masks") / "a.png", block(value))
    save(root / "classes.txt", "background\nrice\negg\nsoup")
    assert read(root)[1] == {"day 1/a": block(1).tolist(), "day 2/a": block(2).tolist()}
    assert read(root, "val")[1] == {"day 1/a": block(3).tolist()}


def test_each_split_may_have_its_own_format(root):
    for split in ("train", "val"):
        save(root / split / "img/a.jpg", noise())
    save(root / "train/labelme/a.json", labelme("rice"))
    save(root / "val/coco.json", coco("a.jpg"))
    assert read(root) == read(root, "val") == RICE


def test_a_cvat_project_has_subsets_layers_and_ellipses(root):
    shapes = """
<ellipse label="bowl" cx="16" cy="12" rx="10" ry="4" rotation="90" z_order="1"/>
<polygon label="rice" points="15,11;17,11;17,13;15,13" z_order="0"/>
<polyline label="ruler" points="0,0;9,9"/>"""
    images = [
        f'<image name="a.jpg" subset="{name}" width="32" height="24">{shapes}</image>'
        for name in ("Train", "Validation")
    ]
    labels = "".join(f"<label><name>{name}</name></label>" for name in ("ruler", "rice", "bowl"))
    save(
        root / "annotations.xml",
        f"<annotations><meta><project><labels>{labels}</labels></project></meta>{''.join(images)}</annotations>",
    )
    for subset in ("Train", "Validation"):
        save(root / f"images/{subset}/a.jpg", noise())
    classes, masks = read(root, "val")
    y, x = np.indices((24, 32)) + 0.5
    assert classes == ("background", "rice", "bowl") and 1 not in np.unique(masks["a"])
    assert (np.equal(masks["a"], 2) != (np.hypot((x - 16) / 4, (y - 12) / 10) < 1)).sum() <= 8
    assert "left out 2 lines and points" in list_own(root, "val").notes[0]


def test_a_roboflow_project_may_share_its_name_with_a_class(root):
    path = example("roboflow_coco", root) / "train/_annotations.coco.json"
    save(path, path.read_text().replace("lunches", "rice"))
    assert read(root)[0] == ("background", "egg", "rice")


@pytest.mark.parametrize(
    ("photos", "class_list", "foods"),
    [
        ([["egg-1", "egg-2"], ["egg-1"]], None, ("egg",)),
        ([["egg", "egg-2"]], None, ("egg",)),
        ([["egg-1"], ["egg-2", "egg-3"], ["egg-4"]], None, ("egg",)),
        ([["egg-1", "egg-2"]], "egg\nrice", ("egg", "rice")),
        ([["combo-1"], ["combo-2"], ["omega-3"]], None, ("combo-1", "combo-2", "omega-3")),
        ([["egg-1", "egg-2"]], "background\negg-1\negg-2", ("egg-1", "egg-2")),
    ],
)
def test_numbered_servings_are_told_from_numbered_dishes(root, photos, class_list, foods):
    for index, labels in enumerate(photos):
        save(root / f"{index}.jpg", noise())
        save(root / f"{index}.json", labelme(*labels))
    if class_list:
        save(root / "classes.txt", class_list)
    assert read(root)[0] == ("background", *foods)


def test_a_model_that_learned_numbered_labels_keeps_them(root):
    classes = ("background", "egg", "egg-1", "egg-2", "rice")
    _, masks = read(example("labelme_instance_labels", root), classes=classes)
    assert set(np.unique(masks["tray_2"])) == {0, 2, 3, 4}


def test_cvats_colours_may_come_as_a_palette_and_must_be_listed(root):
    path = example("cvat_mask", root) / "SegmentationClass/tray_1.png"
    expected = read(root)
    save(path, Image.open(path).convert("RGB").quantize(3))
    assert read(root) == expected
    save(path, np.full((48, 64, 3), (1, 2, 3), np.uint8))
    with pytest.raises(InputError, match=r"tray_1\.png: the colour 1,2,3 is not in labelmap\.txt"):
        read(root)


@pytest.mark.parametrize(
    ("values", "class_list", "expected"),
    [
        ([(255,), (255,)], None, [{0, 1}, {0, 1}]),
        ([(1, 255), (255,)], "background\nfood", [{0, 1, 255}, {0, 255}]),
        ([(1,), (255,)], "0 background\n1 food\n255 ignore", [{0, 1}, {0, 255}]),
        ([(1,), (255,)], "background\nfood", "1.png: holds 0 and 255, while other masks hold 0 and 1"),
        ([(255,), (255,), (255, 1)], "background\nfood", "0.png: holds 0 and 255, while other masks hold 0 and 1"),
        ([(1,), (2,)], None, "no classes.txt that names their values"),
        ([(1,), (2,)], "Our foods\nbackground\nrice", "gives the background the id 1, but in the masks 0 surrounds"),
    ],
)
def test_what_a_masks_values_mean(root, values, class_list, expected):
    for index, own in enumerate(values):
        mask = block(own[0])
        mask[20, 20] = own[-1]
        save(root / f"images/{index}.jpg", noise())
        save(root / f"masks/{index}.png", mask)
    if class_list:
        save(root / "classes.txt", class_list)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read(root)
    else:
        assert [set(np.unique(mask)) for mask in read(root)[1].values()] == expected


@pytest.mark.parametrize(
    ("name", "file", "change"),
    [
        ("roboflow_yolo", "train/labels/*1.txt", lambda text: text + "\n0 0.5 0.5 0.2 0.2"),
        ("cvat_xml", "*.xml", lambda text: text.replace("<polygon", "<box", 1)),
        ("labelstudio_coco", "*.json", lambda text: text.replace('"segmentation"', '"no"', 1)),
    ],
)
def test_boxes_are_refused(root, name, file, change):
    (path,) = example(name, root).glob(file)
    save(path, change(path.read_text()))
    (problem,) = list_own(root, "train").problems
    assert problem.startswith(str(path)) and "is a box without an outline" in problem


def test_xml_entities_and_yaml_objects_are_not_followed(root):
    path = example("cvat_xml", root / "xml") / "annotations.xml"
    save(path, path.read_text().replace("<annotations>", '<!DOCTYPE a [<!ENTITY b "c">]><annotations>'))
    assert "XML that defines entities" in list_own(root / "xml", "train").problems[0]
    save(example("roboflow_yolo", root / "yaml") / "data.yaml", "names: !!python/object/apply:os.mkdir [made, other]")
    assert read(root / "yaml")[0] == ("background", "made", "other") and not Path("made").exists()


def shapes(root, *photos, label="rice"):
    """Photos, each with LabelMe's file beside it."""
    for photo in photos:
        save(root / photo, noise())
        save((root / photo).with_suffix(".json"), labelme(label, photo=Path(photo).name))


def masks(root, *pairs, class_list="background\nrice"):
    for photo, mask in pairs:
        save(root / photo, noise())
        save(root / mask, block(1))
    save(root / "classes.txt", class_list)


def names(root, split="train"):
    return list(read(root, split)[1])


def write_output(folder, command, files):
    output = OutputFolder(folder, command, files)
    output.begin()
    for name, content in files.items():
        output.write(name, json.dumps(content) if isinstance(content, dict) else content)
    output.finish({})


PREDICTED = {"predictions.csv": "", "masks/b.png": mask_png(block(1), palette(2)), "classes.txt": "background\nrice"}


@pytest.mark.parametrize("folder", ["predicted", "train", "test", "."])
def test_results_inside_the_data_are_no_part_of_it(root, folder):
    shapes(root, "train/a.jpg", "test/b.jpg")
    is_split = folder in ("train", "test")
    files = (
        PREDICTED | {"panels/b.png": png_bytes(Image.fromarray(noise()))} | ({"metrics.json": ""} if is_split else {})
    )
    write_output(root / folder, "test" if is_split else "predict", files)
    assert read(root) == RICE and names(root, "test") == ["b"] and list_own(root, "train").notes == []


@pytest.mark.parametrize(("drafts", "copied"), [("drafts", False), ("day 2", False), ("day 2", True)])
def test_corrected_drafts_join_the_data(root, drafts, copied):
    shapes(root, "day 1/b.jpg")
    files = dict(PREDICTED)
    for name in "bc":
        save(root / f"day 2/{name}.jpg", noise())
        files[f"labelme/{name}.json"] = labelme("rice", photo=f"../../day 2/{name}.jpg")
    write_output(root / drafts, "predict", files)
    corrected = save(root / drafts / "labelme/b.json", labelme("egg", photo="../../day 2/b.jpg"))
    if copied:
        shutil.copy(corrected, root / "day 2")
    assert read(root) == (("background", "egg", "rice"), {"day 1/b": block(2).tolist(), "day 2/b": block(1).tolist()})
    assert "left out 1 photos that have no annotation (day 2/c.jpg)" in list_own(root, "train").notes[0]
    if not copied:
        save(root / drafts / "classes.txt", "background\nrice\negg")
        assert names(root / drafts) == ["b", "c"]


@pytest.mark.parametrize(
    ("train", "held_out", "split"),
    [("train", "eval", "test"), ("food_train", "food_val", "val"), ("test-1/train", "test-1/valid", "val")],
)
def test_other_names_of_splits(root, train, held_out, split):
    shapes(root, f"{train}/a.jpg", f"{held_out}/b.jpg", "taste test/c.jpg")
    assert sorted(names(root)) == ["a", "taste test/c"] and names(root, split) == ["b"]


def test_coco_files_with_other_names(root):
    for name in "abc":
        save(root / f"images/{name}.jpg", noise())
    for file, name in (("food_train", "a"), ("food_val", "b"), ("labels_lunch_2026-01-01", "c")):
        save(root / f"{file}.json", coco(f"{name}.jpg"))
    assert names(root) == ["a", "c"] and names(root, "val") == ["b"]


def test_folders_decide_the_split_before_lists(root):
    masks(root, ("train/img/a.jpg", "train/masks/a.png"), ("val/img/a.jpg", "val/masks/a.png"))
    for split in ("train", "val"):
        save(root / f"{split}.txt", "a")
    assert read(root) == read(root, "val") == RICE


@pytest.mark.parametrize("row", ["b 1", "b 1.JPG", "/data/JPEGImages/b 1.jpg SegmentationClass/b 1.png"])
def test_rows_of_a_splits_list(root, row):
    masks(root, *((f"JPEGImages/{name}.jpg", f"SegmentationClass/{name}.png") for name in ("a", "b 1")))
    save(root / "val.txt", row)
    assert names(root) == ["a"] and names(root, "val") == ["b 1"]


def test_each_yolo_export_has_its_own_classes(root):
    for batch, class_list in (("one", "egg\nrice"), ("two", "rice\nsoup")):
        save(root / batch / "images/a.jpg", noise())
        save(root / batch / "labels/a.txt", "0 0 0 1 0 1 1 0 1")
        save(root / batch / "classes.txt", class_list)
    classes, found = read(root)
    assert [classes[np.max(mask)] for mask in found.values()] == ["egg", "rice"] and "soup" in classes


@pytest.mark.parametrize("val", ["images/b", "/content/food/images/b/", "lists/second.txt"])
def test_yolos_splits_start_from_another_folder(root, val):
    for name in "ab":
        save(root / f"food/images/{name}/{name}.jpg", noise())
        save(root / f"food/labels/{name}/{name}.txt", "0 0 0 1 0 1 1")
    save(root / "food/lists/second.txt", "./images/b/b.jpg")
    path = save(root / "data.yaml", f"path: food\ntrain: images/a\nval: {val}\nnames: [rice]")
    assert names(root) == ["a/a"] and names(root, "val") == ["b/b"]
    save(path, path.read_text() + "\nkpt_shape: [2, 2]")
    with pytest.raises(InputError, match="describes keypoints"):
        read(root)


@pytest.mark.parametrize(("file", "content"), [("day 2/a.json", labelme("rice")), ("coco.json", coco("day 2/a.jpg"))])
def test_an_annotation_does_not_take_another_folders_photo(root, file, content):
    for photo in ("day 1/a.jpg", "day 2/b.jpg"):
        save(root / photo, noise())
    save(root / file, content)
    listing = list_own(root, "train")
    assert listing.samples == [] and "is missing" in listing.problems[0]


def test_numbered_servings_in_coco(root):
    save(root / "a.jpg", noise())
    content = coco("a.jpg", categories=("egg-1", "egg-2"))
    content["annotations"].append(dict(content["annotations"][0], category_id=0))
    save(root / "coco.json", content)
    assert read(root) == (("background", "egg"), RICE[1])


def test_a_list_whose_first_name_no_shape_has_is_refused(root):
    shapes(root, "a.jpg")
    save(root / "classes.txt", "apple\nrice")
    with pytest.raises(InputError, match="'apple' may be the background"):
        read(root)


def test_the_own_layout_takes_nothing_else_for_data(root):
    kept = ["a", "a_label", "vis/b", "test/c"]
    masks(root, *((f"train/img/{name}.png", f"train/masks/{name}.png") for name in kept))
    masks(
        root, *((f"{folder}/img/d.jpg", f"{folder}/masks/d.png") for folder in ("rejected", "train (1)", "train/old"))
    )
    save(root / "test/img/e.jpg", noise())
    save(root / "train/img/a.json", labelme("egg", photo="a.png"))
    save(root / "train/labels.txt", "background\negg\nrice")
    assert read(root) == (RICE[0], dict.fromkeys(kept, block(1).tolist()))
    save(root / "train/img/f.jpg", noise())
    assert "f.jpg: its annotation is missing" in list_own(root, "train").problems[0]
    save(root / "train/classes.txt", "background\nwhite rice")
    with pytest.raises(InputError, match=r"train/classes.txt: names white rice, which .* doesn't"):
        read(root)


@pytest.mark.parametrize(
    ("folders", "sizes"),
    [
        (["food_train", "food_test"], dict(train=2, test=4)),
        (["training", "validation", "evaluation"], dict(train=2, val=4, test=6)),
        (["."], dict(train=2)),
    ],
)
def test_folders_of_dishes(root, folders, sizes):
    for count, folder in enumerate(folders, start=1):
        for dish in ("egg", "rice"):
            for index in range(count):
                save(root / folder / dish / f"{index}.jpg", noise())
    write_output(root / folders[0], "predict", {"panels/egg/0.png": png_bytes(Image.fromarray(noise()))})
    listings = {split: list_own_dishes(root, split) for split in sizes}
    assert {split: len(listing.samples) for split, listing in listings.items()} == sizes
    assert listings["train"].classes == ("egg", "rice")


def test_a_category_needs_a_name(root):
    save(root / "a.jpg", noise())
    save(root / "coco.json", coco("a.jpg", categories=(" ",)))
    assert "a category has no name" in list_own(root, "train").problems[0]
