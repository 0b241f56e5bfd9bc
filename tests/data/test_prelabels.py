"""Masks that are saved as outlines come back as they were."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import exif, failure, mmfood, pixels, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from mmfood.data import outlines
from mmfood.data.classes import read_classes
from mmfood.data.own import list_own

CONVENTIONS = dict(labelme=outlines.LABELME, coco=outlines.COCO)


def overlaps(first, second):
    return [((first == c) & (second == c)).sum() / ((first == c) | (second == c)).sum() for c in np.unique(first)]


def redrawn(mask, convention):
    result = np.zeros_like(mask)
    for piece in outlines.outline_pieces(mask, convention):
        result[convention.fill(piece.points, mask.shape[::-1]) > 0] = piece.class_id
    return result


@pytest.mark.parametrize("name", CONVENTIONS)
@given(st.integers(0, 999), st.integers(8, 200), st.integers(2, 8))
def test_any_mask_survives_its_outlines(name, seed, side, grain):
    coarse = np.random.default_rng(seed).normal(size=(4, grain, grain)).astype(np.float32)
    mask = np.argmax([Image.fromarray(plane).resize((side, side + 9)) for plane in coarse], 0).astype(np.uint8)
    mask += 1
    assert min(overlaps(mask, redrawn(mask, CONVENTIONS[name]))) >= 0.98


@pytest.mark.parametrize("name", CONVENTIONS)
def test_a_ring_keeps_its_hole_with_few_points(name):
    distance = np.hypot(*(np.indices((1500, 2000)) - 700))
    mask = ((distance > 250) & (distance < 600)).astype(np.uint8)
    (piece,) = outlines.outline_pieces(mask, CONVENTIONS[name])
    assert len(piece.points) <= 70 and min(overlaps(mask, redrawn(mask, CONVENTIONS[name]))) >= 0.99


@pytest.mark.parametrize("name", CONVENTIONS)
def test_predictions_read_back_as_a_dataset(segmenter, plates, name):
    photos = Path(shutil.copytree(plates / "test/img", "photos/day 1")).parent
    turned = np.rot90(Image.open(photos / "day 1/plate_000.jpg").resize((400, 300))).copy()
    save(photos / "turned.jpg", turned, exif=exif(6))
    mmfood("predict", segmenter, photos, "--out", "out", "--mc-samples", 2, "--save-as", name)
    classes = read_classes(Path("out/classes.txt"))
    assert classes == read_classes(plates / "classes.txt")
    # Where they were written, and after being put beside the photos.
    shutil.copytree(photos, "data/images")
    (shutil.copytree if name == "labelme" else shutil.copy)(
        *(f"{top}/{name}{'.json' * (name == 'coco')}" for top in ("out", "data"))
    )
    for root in ("out", "data"):
        listing = list_own(Path(root).resolve(), "train", name, classes=classes)
        assert (listing.problems, len(listing.samples)) == ([], 6)
        for sample in listing.samples:
            (path,) = Path("out/masks").rglob(f"{sample.photo.stem}.png")
            assert min(overlaps(pixels(path), sample.mask(classes))) >= 0.98
    assert "model-labelled" in Path("out/coco.json" if name == "coco" else "out/labelme/turned.json").read_text()


def test_pycocotools_reads_the_file(segmenter, plates):
    mmfood("predict", segmenter, plates / "test/img", "--out", "out", "--mc-samples", 2, "--save-as", "coco")
    coco = COCO("out/coco.json")
    for image in coco.dataset["images"]:
        mask = np.zeros((80, 80), np.uint8)
        for annotation in coco.imgToAnns[image["id"]]:
            mask[coco.annToMask(annotation) > 0] = annotation["category_id"]
        assert min(overlaps(pixels(f"out/masks/{Path(image['file_name']).stem}.png"), mask)) >= 0.98


@pytest.mark.parametrize("name", CONVENTIONS)
def test_the_audit_suggests_outlines_too(segmenter, segmenter_config, plates, name):
    root = Path(shutil.copytree(plates, "data", ignore=shutil.ignore_patterns("train")))
    partly_ignored = pixels(root / "test/masks/plate_000.png")
    partly_ignored[:9] = 255
    save(root / "test/masks/plate_000.png", partly_ignored)
    mmfood(
        "audit",
        segmenter_config,
        segmenter,
        "--data-root",
        root,
        "--split",
        "test",
        "--mc-samples",
        2,
        "--out",
        "out",
        "--save-as",
        name,
    )
    listing = list_own(Path("out").resolve(), "train", name)
    assert listing.classes == read_classes(plates / "classes.txt") and len(listing.samples) == 5
    for sample in listing.samples:
        assert min(overlaps(pixels(f"out/suggested/{sample.name}.png"), sample.mask(listing.classes))) >= 0.98


def test_a_classifier_has_no_outlines(classifier, plates, capsys):
    assert "has no outlines" in failure(
        capsys, "predict", classifier, plates / "test/img", "--out", "out", "--save-as", "coco"
    )
