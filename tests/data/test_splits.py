"""Held-out photos, and copies across splits."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import DEMO, failure, mmfood, opened, read_csv, read_json, save, training
from PIL import Image, ImageEnhance

from mmfood import Inferencer
from mmfood.apis import calibrate
from mmfood.data.duplicates import SIGNATURE_BYTES, copies_among, copy_groups, signatures_of
from mmfood.data.own import list_own
from mmfood.data.own_dishes import list_own_dishes
from mmfood.data.splits import MissingSplit
from mmfood.demo import plates as synthetic


@pytest.fixture(scope="module")
def many_plates(tmp_path_factory):
    root = tmp_path_factory.mktemp("many")
    synthetic.write_plates(root, dict(train=120), side=48)
    return root


@pytest.fixture
def flat(many_plates, tmp_path):
    """images/ and masks/, with no split."""
    root = tmp_path / "flat"
    shutil.copytree(many_plates / "train/img", root / "images")
    shutil.copytree(many_plates / "train/masks", root / "masks")
    shutil.copy(many_plates / "classes.txt", root)
    return root


def sides(root):
    return {sample.name: split for split in ("train", "val") for sample in list_own(root, split).samples}


def add_copy(root, name, new_name):
    copy = save(root / f"images/{new_name}.jpg", Image.open(root / f"images/{name}.jpg"), quality=93)
    os.utime(copy, (0, (root / f"images/{name}.jpg").stat().st_mtime - 60))  # As from an old archive
    shutil.copy(root / f"masks/{name}.png", root / f"masks/{new_name}.png")


def test_adding_photos_moves_none_and_copies_join_their_originals(flat):
    before = sides(flat)
    assert 15 <= list(before.values()).count("val") <= 35 and "20% held out" in list_own(flat, "val").summary
    for name in list(before)[::3]:
        add_copy(flat, name, f"a copy of {name}")
    after = sides(flat)
    assert len(after) == 160 and after == {name: before[name.removeprefix("a copy of ")] for name in after}
    for path in flat.glob("*/plate_0[0-4]*"):
        path.unlink()
    assert all(side == before[name] for name, side in sides(flat).items() if name in before)


def test_few_photos_or_a_share_of_0_hold_none_out(flat):
    assert len(list_own(flat, "train", hold_out=0).samples) == 120
    for path in [*flat.glob("*/plate_0[2-9]*"), *flat.glob("*/plate_1*")]:
        path.unlink()
    assert len(list_own(flat, "train").samples) == 20
    with pytest.raises(MissingSplit, match="It needs 30 photos to hold some out"):
        list_own(flat, "val")


def test_photos_that_share_a_file_name_are_held_out_too(flat):
    for path in [*flat.glob("*/*")]:
        path.with_suffix("").mkdir()
        path.rename(path.with_suffix("") / f"rgb{path.suffix}")
    assert 15 <= list(sides(flat).values()).count("val") <= 35


def test_a_dish_that_is_all_held_out_is_named(dishes, capsys):
    root = Path(shutil.copytree(dishes / "train", "data/train")).parent.resolve()
    save(root / "test/unsorted.jpg", scene(0))
    for index in range(20):
        save(root / f"train/rare/{index}.jpg", scene(index))
    for sample in list_own_dishes(root, "train").samples:
        if sample.name.startswith("rare"):
            sample.photo.unlink()
    mmfood("check_data", DEMO / "classifier.py", "--data-root", root)
    printed = capsys.readouterr().out
    assert "'rare' won't be learned" in printed and "test: left out, as it has no folder for any dish" in printed


def test_every_command_works_on_a_flat_folder(flat, plates, capsys):
    held_out = {name for name, side in sides(flat).items() if side == "val"}
    trained = sorted(sides(flat).keys() - held_out)
    save("review.csv", f"image,mark\n{trained[0]},drop\n{min(held_out)},keep")
    arguments = training(flat, "run", "--exclude", "review.csv", epochs=1)
    mmfood(*arguments)
    record = opened("run/epoch_1.pth")["mmfood"]
    assert record["training"]["photos"] == len(trained) - 1 and record["dataset"]["hold_out"]["share"] == 0.2
    mmfood(*training(flat, "run", "--exclude", "review.csv", "--resume", epochs=2))

    mmfood("test", "run", "--mc-samples", 0)
    assert {path.stem for path in Path("run/test/masks").iterdir()} == held_out
    assert "that the model didn't train on" in capsys.readouterr().out
    assert calibrate("run", flat, 0.2, "calibrated.pth", mc_samples=0).photos == len(held_out)
    mmfood(
        "audit",
        DEMO / "segmenter.py",
        "run",
        "--data-root",
        flat,
        "--mc-samples",
        0,
        "--out",
        "audit",
        "--cfg-options",
        "input_size=32",
    )
    assert len(read_csv("audit/ranking.csv")) == 120
    # Another flat folder is all held out.
    shutil.copy(plates / "classes.txt", shutil.copytree(plates / "test", "other"))
    mmfood("test", "run", "--mc-samples", 0, "--data-root", "other")
    assert read_json("run/test/metrics.json")["settings"]["photos"] == 5


@pytest.mark.usefixtures("version_1")
def test_a_resumed_run_of_version_1_keeps_all_its_photos(monkeypatch, capsys):
    monkeypatch.setattr("mmfood.data.splits.FEWEST_TO_HOLD_OUT", 5)
    for split in ("val", "test"):
        shutil.rmtree(f"plates/{split}")
    mmfood("train", "segmenter.py", "--data-root", "plates", "--work-dir", "halfway", "--resume", "--epochs", 51)
    assert opened("halfway/epoch_51.pth")["mmfood"]["training"]["photos"] == 16
    assert "doesn't store which photos" in failure(capsys, "test", "segmenter", "--data-root", "plates")
    # Nor does a run that starts from it hold out photos that it has seen.
    start = "--cfg-options", f"load_from={next(Path('segmenter').glob('*.pth'))}"
    mmfood("train", "segmenter.py", "--data-root", "plates", "--work-dir", "tuned", "--epochs", 1, *start)
    assert "trained on all its 16 photos" in failure(capsys, "test", "tuned")


def test_leaks_are_named_and_left_out(segmenter, plates, capsys):
    root = Path(shutil.copytree(plates, "data", ignore=shutil.ignore_patterns("test")))
    for index in range(3):
        save(root / f"val/img/leak_{index}.jpg", Image.open(root / f"train/img/plate_00{index}.jpg"), quality=80)
        shutil.copy(root / f"train/masks/plate_00{index}.png", root / f"val/masks/leak_{index}.png")
    mmfood("check_data", DEMO / "segmenter.py", "--data-root", root, "--out", "checked")
    pairs = [(row["image"], row["copy"]) for row in read_csv("checked/copies.csv")]
    assert pairs == [(f"leak_{index}", f"plate_00{index}") for index in range(3)]
    assert "leak_2" in Path("checked/report.html").read_text()
    shutil.rmtree(root / "train")  # The checkpoint alone knows them.
    mmfood("test", segmenter, "--data-root", root, "--mc-samples", 0, "--out", "out")
    assert read_json("out/metrics.json")["settings"]["photos"] == 21 and "left out 3 photos" in capsys.readouterr().out
    assert calibrate(segmenter, root, 0.1, "calibrated.pth", mc_samples=0).photos == 21


def test_a_fine_tuned_model_remembers_its_parents_photos(segmenter, plates, flat, capsys):
    mmfood(*training(flat, "run", epochs=1, options=[f"load_from={segmenter}"]))
    shutil.copy(plates / "classes.txt", shutil.copytree(plates / "train", "seen"))
    assert "trained on all its 48 photos" in failure(capsys, "test", "run", "--data-root", "seen")


def test_a_plain_image_folder_trains_the_flat_classifier(dishes):
    shutil.copytree(dishes / "train", "folders")
    mmfood("train", DEMO / "classifier.py", "--data-root", "folders", "--epochs", 3)
    mmfood("test")
    metrics, rows = (
        read_json("work_dirs/classifier/test/metrics.json"),
        read_csv("work_dirs/classifier/test/predictions.csv"),
    )
    checkpoint = opened("work_dirs/classifier/epoch_3.pth")
    assert not checkpoint["state_dict"]["head.local_stage"] and "accuracy_routed" not in metrics
    assert len(rows) + checkpoint["mmfood"]["training"]["photos"] == 6 * 48
    photos = [f"folders/{row['image']}.jpg" for row in rows]
    results = Inferencer("work_dirs/classifier")(photos)
    unlikeliest = [min(result.probabilities, key=result.probabilities.get) for result in results]
    in_top_5 = [dish != row["true_dish"] for dish, row in zip(unlikeliest, rows, strict=True)]
    assert metrics["accuracy_top5"] == pytest.approx(100 * np.mean(in_top_5)) and results[0].cuisine is None


def scene(seed, side=256):
    colours = np.random.default_rng(seed).integers(30, 200, (12, 12, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize((side, side), Image.Resampling.BICUBIC)


def test_copies_are_found_and_other_food_under_a_fixed_camera_is_not():
    original = scene(0)
    copies = [original, original.resize((128, 100)), ImageEnhance.Brightness(original).enhance(1.2)]
    trays = [original.copy() for _ in range(3)]
    for index, tray in enumerate(trays):  # A serving of 2% of the photo.
        tray.paste((250, 240, 60), (30 + 70 * index, 100, 66 + 70 * index, 136))
    plain = [Image.new("RGB", (64, 64), colour) for colour in ("red", "green")]
    paths = [save(f"{index}.jpg", photo, quality=70) for index, photo in enumerate(copies + trays + plain)]
    assert copy_groups(signatures_of(paths)).tolist() == [0, 0, 0, 1, 2, 3, 4, 5]


def test_the_search_finds_copies_among_many():
    rng = np.random.default_rng(0)
    known = rng.integers(20, 236, (20_000, SIGNATURE_BYTES), dtype=np.uint8)
    new = known[::40].copy()
    new[:, 32:] += rng.integers(0, 4, new[:, 32:].shape, dtype=np.uint8)
    assert copies_among(new, known).tolist() == [[index, 40 * index] for index in range(500)]


def test_real_trays_are_no_copies_of_each_other(real_data):
    trays = signatures_of(sorted(real_data.glob("lunch_trays/*/img/*")))
    assert len(set(copy_groups(trays))) == len(trays) == 313
