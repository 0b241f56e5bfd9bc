"""Each drawn example of a tool's export gives its expected classes, splits and pixels."""

import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from helpers import DEMO, EXPORTS, failure, mmfood, read_csv, read_json, save

from mmfood.apis import load_config, open_split

EXAMPLES = sorted(path.name.removesuffix(".expected.json") for path in EXPORTS.glob("*.expected.json"))
DISHES = ("imagefolder", "photos_avif_mpo")


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_gives_what_it_should(name):
    expected = read_json(EXPORTS / f"{name}.expected.json")
    config = DEMO / ("classifier.py" if name in DISHES else "segmenter.py")
    shutil.copytree(EXPORTS / name, "unzipped/export")
    mmfood("check_data", config, "--data-root", "unzipped", "--out", "out")
    found = defaultdict(lambda: dict(pixels={}))
    for row in read_csv("out/photos.csv"):
        photo = found[Path(row["image"]).name]
        photo["split"], photo["pixels"][row["class"]] = row["split"], int(row["pixels"])
    assert found == {name: dict(photo, split=photo["split"] or "train") for name, photo in expected["photos"].items()}
    listing = open_split(load_config(config, data_root=EXPORTS / name))
    assert list(listing.classes) == expected["classes"]
    assert listing.summary.startswith("Read ") and listing.summary in Path("out/report.html").read_text()


def test_an_unknown_folder_says_what_it_holds_and_what_is_read(capsys):
    save("data/day 1/a.jpg", "photo")
    save("data/notes.docx", "notes")
    message = failure(capsys, "train", DEMO / "segmenter.py", "--data-root", "data")
    assert "found no annotations among its 1 .jpg, 1 .docx files (day 1/)" in message and "LabelMe" in message
    message = failure(
        capsys, "train", DEMO / "segmenter.py", "--data-root", EXPORTS / "cvat_xml", "--ann-format", "coco"
    )
    assert "found no coco annotations" in message and "It holds cvat annotations" in message
    assert "found day 1/. A classifier needs" in failure(capsys, "train", DEMO / "classifier.py", "--data-root", "data")
