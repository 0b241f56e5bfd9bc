"""Whatever is drawn, each parser gives it back. Whatever is damaged, it names the file."""

import itertools
import shutil
import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pytest
from helpers import EXPORTS, save
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

from mmfood import InputError
from mmfood.data.annotations import MaskFile
from mmfood.data.checks import count_pixels
from mmfood.data.classes import class_list_text, read_classes
from mmfood.data.formats import coco, cvat, labelme, masks, yolo
from mmfood.data.own import list_own
from mmfood.data.regions import Region, paint_regions

SIZE, CLASSES = (20, 16), ("background", "egg", "rice", "soup")
spans = st.lists(st.integers(0, 16), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.lists(
    st.tuples(st.integers(1, 3), spans, spans), max_size=4, unique_by=lambda box: np.ptp(box[1]) * np.ptp(box[2])
)


def painted(boxes):
    mask = np.zeros(SIZE[::-1], np.uint8)
    for class_id, (left, right), (top, bottom) in boxes:
        mask[top:bottom, left:right] = class_id
    return mask


def largest_first(boxes):
    return sorted(boxes, key=lambda box: -np.ptp(box[1]) * np.ptp(box[2]))


def corners(box):
    _, (left, right), (top, bottom) = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


@given(boxes, st.sampled_from(["\n", "\r\n", " \n\n"]), st.sampled_from([" ", "\t", "  "]))
def test_yolo(boxes, line_end, gap):
    rows = [gap.join(map(str, [box[0] - 1, *(corners(box) / SIZE).ravel()])) for box in boxes]
    regions, _ = yolo.read_file(save("a.txt", line_end.join(rows)), dict(enumerate(CLASSES[1:])))
    assert np.array_equal(regions.to_mask(SIZE, CLASSES), painted(largest_first(boxes)))


@given(boxes, st.booleans())
def test_coco(boxes, is_crowd):
    entries = [
        dict(image_id=1, category_id=box[0], iscrowd=int(is_crowd), segmentation=[corners(box).ravel().tolist()])
        for box in boxes
    ]
    categories = [dict(id=index, name=name) for index, name in enumerate(CLASSES)]
    content = dict(images=[dict(id=1, file_name="a.jpg")], categories=categories, annotations=entries)
    ((_, regions),) = coco.read_file(save("coco.json", content)).photos
    assert np.array_equal(regions.to_mask(SIZE, CLASSES), painted(largest_first(boxes)))


@given(boxes, st.sampled_from(["polygon", "rotation", "rectangle"]))
def test_labelme(boxes, kind):
    inward = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    shapes = [dict(label=CLASSES[box[0]], shape_type=kind, points=(corners(box) - inward).tolist()) for box in boxes]
    _, drawing, _ = labelme.read_file(save("a.json", dict(shapes=shapes)))
    assert np.array_equal(drawing.to_mask(SIZE, CLASSES), painted(boxes))


@given(arrays(bool, st.tuples(st.integers(1, 8), st.integers(1, 8))), st.integers(0, 12), st.integers(0, 8))
def test_cvats_brushed_masks(brushed, left, top):
    counts = [len(list(run)) for _, run in itertools.groupby(brushed.ravel())]
    rle = ", ".join(map(str, [0] * int(brushed[0, 0]) + counts))
    height, width = brushed.shape
    image = Element("image", name="a.jpg", width="20", height="16")
    SubElement(image, "mask", label="egg", rle=rle, left=str(left), top=str(top), width=str(width), height=str(height))
    expected = np.zeros(SIZE[::-1], np.uint8)
    expected[top : top + height, left : left + width] = brushed
    assert np.array_equal(cvat.read_image(Path("a.xml"), image)[0].to_mask(SIZE, CLASSES), expected)


@given(
    boxes,
    st.lists(st.tuples(*[st.integers(0, 255)] * 3), min_size=4, max_size=4, unique=True),
    st.permutations(range(4)),
)
def test_colour_masks(boxes, colours, order):
    rows = [f"{CLASSES[index]}:{','.join(map(str, colours[index]))}::" for index in order]
    legend = masks.read_legend(save("labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", *rows])))
    path = save("a.png", np.array(colours, np.uint8)[painted(boxes)])
    assert np.array_equal(MaskFile(path, legend=legend).to_mask(SIZE, CLASSES), painted(boxes))


@given(
    st.lists(
        st.text("ab1 #,.:é", min_size=1, max_size=5).map(str.strip),
        unique_by=lambda name: " ".join(name.split()),
        min_size=1,
    )
)
def test_a_written_class_list_reads_back(foods):
    classes = ("background", *(f"{food}x" for food in foods))
    assert read_classes(save("classes.txt", class_list_text(classes))) == classes


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("cvat_xml", "*.xml"),
        ("cvat_mask", "labelmap.txt"),
        ("roboflow_yolo", "data.yaml"),
        ("roboflow_yolo", "train/labels/*1.txt"),
        ("cvat_coco_mask_on_polygon", "*/*.json"),
        ("xanylabeling", "*1.json"),
    ],
)
@given(st.floats(0, 1), st.integers(0, 12), st.sampled_from(["", "-", '"', "9", "[", ": ", "null", "<"]))
def test_damage_never_gives_another_kind_of_error(name, pattern, place, length, insert):
    root = Path(shutil.copytree(EXPORTS / name, Path(tempfile.mkdtemp(dir="."), "data"))).resolve()
    (path,) = root.glob(pattern)
    text = path.read_text()
    start = int(place * len(text))
    save(path, text[:start] + insert + text[start + length :])
    try:
        listing = list_own(root, "train")
        count_pixels(listing)
        problems = listing.problems
    except InputError as error:
        problems = [str(error)]
    assert all(str(root) in problem for problem in problems)


@given(arrays(float, st.tuples(st.integers(3, 7), st.just(2)), elements=st.integers(-40, 120).map(lambda n: n / 4)))
def test_a_polygon_holds_the_pixels_that_pycocotools_gives_it(points):
    expected = coco_mask.decode(coco_mask.frPyObjects([points.ravel().tolist()], 16, 20))[..., 0]
    assert np.array_equal(paint_regions([Region("egg", (points,))], [1], SIZE), expected)
