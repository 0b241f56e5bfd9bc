"""Times loading and checking a dataset against supervision, in COCO and in YOLO form.

Both list the export, decode every photo, draw every outline into pixels and count each class's pixels.
mmfood also compares the photos, to find copies across the splits.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import common
import cv2
import numpy as np
import supervision
from PIL import Image
from tqdm import trange

from mmfood.apis import print_table
from mmfood.data.checks import count_pixels, find_leaks
from mmfood.data.own import list_own
from mmfood.demo.plates import FOODS, draw_plate

SIZE = 640, 480
SPLITS = ("train", "valid")
DISTINCT_PLATES = 50


def write_export(root: Path, photos: int) -> None:
    """Roboflow's layouts, both on the same photos. A fifth is in valid."""
    rng = np.random.default_rng(0)
    plates = [draw_plate(list(rng.permutation(list(FOODS))[:4]), 128, rng) for _ in range(DISTINCT_PLATES)]
    categories = [dict(id=index, name=name) for index, name in enumerate(FOODS)]
    files = {split: dict(images=[], annotations=[], categories=categories) for split in SPLITS}
    for split in SPLITS:
        for folder in ("images", "labels"):
            (root / split / folder).mkdir(parents=True)
    for index in trange(photos, desc="Drawing"):
        split, angle = SPLITS[index % 5 == 0], rng.uniform(0, 360)
        photo, mask = plates[index % DISTINCT_PLATES]
        noisy = np.asarray(photo.rotate(angle).resize(SIZE)) + rng.integers(-5, 6, (*SIZE[::-1], 1), dtype=np.int16)
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(root / split / f"images/{index}.jpg", quality=90)
        labels, rows = np.asarray(Image.fromarray(mask).rotate(angle)), []
        for class_id in np.unique(labels)[1:].tolist():
            rings, _ = cv2.findContours((labels == class_id).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            shares = cv2.approxPolyDP(max(rings, key=len), 0.7, closed=True).reshape(-1, 2) / 128
            rows.append(" ".join(map(str, [class_id - 1, *shares.ravel().round(6)])))
            points = shares * SIZE
            annotation = dict(
                image_id=index, category_id=class_id - 1, segmentation=[points.ravel().tolist()], iscrowd=0
            )
            box = [*points.min(0), *np.ptp(points, axis=0)]
            files[split]["annotations"].append(
                dict(annotation, id=len(files[split]["annotations"]), bbox=box, area=box[2] * box[3])
            )
        (root / split / f"labels/{index}.txt").write_text("\n".join(rows))
        files[split]["images"].append(dict(id=index, file_name=f"{index}.jpg", width=SIZE[0], height=SIZE[1]))
    for split, content in files.items():
        (root / split / "_annotations.coco.json").write_text(json.dumps(content))
    (root / "data.yaml").write_text(f"names: {list(FOODS)}")


def with_mmfood(root: Path, form: str) -> tuple[float, int]:
    """The seconds, and the pixels of food found."""
    start = common.now()
    listings = {split: list_own(root, split, form) for split in ("train", "val")}
    pixels = sum(count_pixels(listing)[:, 1:].sum() for listing in listings.values())
    find_leaks(listings)
    return common.now() - start, pixels


def with_supervision(root: Path, form: str) -> tuple[float, int]:
    start, pixels = common.now(), 0
    for split in SPLITS:
        images = str(root / split / "images")
        if form == "coco":
            data = supervision.DetectionDataset.from_coco(
                images, str(root / split / "_annotations.coco.json"), force_masks=True
            )
        else:
            data = supervision.DetectionDataset.from_yolo(
                images, str(root / split / "labels"), str(root / "data.yaml"), force_masks=True
            )
        pixels += sum(np.count_nonzero(mask) for _, _, detections in data for mask in detections.mask)
    return common.now() - start, pixels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=10_000)
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        write_export(Path(name), args.photos)
        os.environ["TQDM_DISABLE"] = "1"
        for form in ("coco", "yolo"):
            results = [
                common.in_own_process(work, Path(name).resolve(), form) for work in (with_supervision, with_mmfood)
            ]
            (peer_seconds, _), _ = results[0]
            for title, ((seconds, pixels), memory) in zip(("supervision", "mmfood"), results, strict=True):
                rows.append(
                    [
                        f"{form}, {title}",
                        f"{seconds:.1f}",
                        f"{peer_seconds / seconds:.1f}x",
                        f"{memory:.1f}",
                        f"{pixels / 1e6:.0f}",
                    ]
                )
    print_table([f"{args.photos:,} photos", "seconds", "speed", "peak GB", "megapixels of food"], rows)


if __name__ == "__main__":
    main()
