import errno
import io
import os
import shutil
from pathlib import Path

import pytest
from helpers import (
    DEMO,
    REPO,
    contents,
    failure,
    mmfood,
    noise,
    pixels,
    read_csv,
    save,
)
from PIL import Image


def test_predict_keeps_namesakes_apart_and_goes_on_after_a_bad_photo(segmenter, plates, capsys):
    for index, name in enumerate(("a/1.jpg", "b/1.jpg", "b/2.jpg", "b/2.png")):
        save(name, Image.open(plates / f"test/img/plate_00{index}.jpg").resize((90 + index, 70)))
    save("a/broken.jpg", "not a photo")
    for _ in range(2):  # The second run finds the first one's pictures inside its input.
        mmfood("predict", segmenter, "a", "b", "--out", "b/out", "--mc-samples", 2, status=1)
    assert "broken.jpg: not a readable image" in capsys.readouterr().err
    rows, names = read_csv("b/out/predictions.csv"), ["a/1", "b/1", "2.jpg", "2.png"]
    assert list(dict.fromkeys(row["image"] for row in rows)) == names
    for row in rows:
        mask = pixels(f"b/out/masks/{row['image']}.png")
        assert mask.shape == (70, 90 + names.index(row["image"]))
        assert float(row["area_share"]) == pytest.approx((mask == int(row["class_id"])).mean(), rel=1e-4)


def test_odd_photos_are_read_or_named(segmenter, capsys):
    photos = Path(shutil.copytree(REPO / "tests/fixtures/exports/bad_exif", "photos"))
    for name, kind in (("a.avif", "AVIF"), ("b.hif", "HEIF"), ("c.mpo", "MPO"), ("damaged.heic", "HEIF")):
        save(photos / name, noise(200, 200), format=kind)
    content = (photos / "damaged.heic").read_bytes()
    (photos / "damaged.heic").write_bytes(content.replace(b"ispe", b"ispx")[:-3000])
    save(photos / "raw.dng", "raw")
    save(photos / "a.dng", "raw beside its photo")
    mmfood("predict", segmenter, photos, "--out", "out", "--mc-samples", 2, status=1)
    names = {row["image"] for row in read_csv("out/predictions.csv")}
    assert names == {"a", "b", "c", "resolution_as_text", "unit_as_text"}
    said = capsys.readouterr().err
    assert "damaged.heic: " in said and "can't read raw.dng. Convert" in said


def test_a_folder_holds_one_run(segmenter, classifier, plates):
    mmfood("predict", segmenter, plates / "val/img", "--out", "out", "--mc-samples", 2)
    save("out/notes.txt", "mine")
    mmfood("predict", segmenter, plates / "test/img/plate_004.jpg", "--out", "out", "--mc-samples", 2)
    rest = {"mmfood.json", "notes.txt", "predictions.csv", "predictions.jsonl", "report.html", "panels/plate_004.jpg"}
    assert set(contents("out")) == rest | {"classes.txt", "masks/plate_004.png", "uncertainty/plate_004.npz"}
    mmfood("predict", classifier, plates / "test/img/plate_004.jpg", "--out", "out")
    assert set(contents("out")) == rest and read_csv("out/predictions.csv")[0]["checkpoint"] == str(classifier)


def test_a_corrected_mask_is_never_undone(segmenter, plates, capsys):
    shutil.copytree(plates / "test/img", "data/train/img")
    arguments = "predict", segmenter, "data/train/img", "--out", "data/train", "--mc-samples", 2
    mmfood(*arguments)
    shutil.copy(plates / "test/masks/plate_001.png", "data/train/masks")
    before = contents("data")
    assert "have changed since: masks/plate_001.png" in failure(capsys, *arguments)
    assert contents("data") == before


class NearlyFullFile(io.FileIO):
    def write(self, content):
        written = super().write(content[:20_000])
        if written < len(content):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return written


def test_a_full_disk_is_named_and_keeps_earlier_results(segmenter, plates, capsys, monkeypatch):
    commands = [
        ("predict", segmenter, plates / "test/img", "--out", "out"),
        ("calibrate", segmenter, "--data-root", plates, "--risk", 0.1, "--out", "out/calibrated.pth"),
    ]
    for command in commands:
        mmfood(*command, "--mc-samples", 2)
    before, real_open = contents("out"), Path.open

    def open_on_a_full_disk(path, mode="r", *args, **kwargs):
        return NearlyFullFile(path, mode) if mode == "wb" else real_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_on_a_full_disk)
    commands.append(
        ("audit", DEMO / "segmenter.py", "--data-root", plates, "--split", "test", "--folds", 2, "--out", "audit")
    )
    for command in commands:
        assert "No space left on device" in failure(capsys, *command, "--mc-samples", 3)
    assert before.items() <= contents("out").items()
