import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import failure, mmfood, pixels, read_csv, read_json, save
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from mmfood.audit import faults
from mmfood.audit.habits import Correction, Habits

BACKGROUND, RICE, PORRIDGE, SALAD = range(4)
LOOKS = np.eye(4, 16)


def drawn_photo(food, seed):
    """Patches [12, 12, 16], and class ids of four pixels a patch: one food at a random place, and salad in a corner."""
    rng = np.random.default_rng(seed)
    cells = np.zeros((12, 12), np.uint8)
    top, left = rng.integers(1, 4, 2)
    cells[top : top + 4, left : left + 4], cells[10:, 10:] = food, SALAD
    return (LOOKS[cells] + rng.normal(0, 0.05, (12, 12, 16))).astype(np.float32), cells.repeat(4, 0).repeat(4, 1)


def with_rim(mask):
    return np.where(cv2.dilate((mask == RICE).view(np.uint8), np.ones((9, 9))), RICE, mask).astype(np.uint8)


def porridge_as_rice(mask):
    return np.where(mask == PORRIDGE, RICE, mask).astype(np.uint8)


@pytest.mark.parametrize("habit", [with_rim, porridge_as_rice, np.copy])
@given(seed=st.integers(100, 10_000), food=st.sampled_from([RICE, PORRIDGE]))
def test_a_habit_is_undone_on_a_new_photo_and_nothing_else_changes(habit, seed, food):
    examples = [drawn_photo((RICE, PORRIDGE)[index % 2], index) for index in range(6)]
    habits = Habits([Correction(patches, habit(truth), truth) for patches, truth in examples])
    patches, truth = drawn_photo(food, seed)
    wrong, meant = habits.expect(patches, habit(truth))
    # A rim's corners are finer than the patches.
    assert np.mean(np.where(wrong > 0.5, meant, habit(truth)) != truth) <= (0.01 if habit is with_rim else 0)
    assert wrong.sum() == pytest.approx((habit(truth) != truth).sum(), rel=0.15, abs=1)
    assert not wrong[habit(truth) != RICE].any()


def test_a_score_counts_what_exceeds_the_trusted_photos_and_adds_the_habits():
    def tally(border):
        return faults.Suspects(areas=[(0, 0.7), (1, 0.3)], disputes=[], extents=[], border=2 * border)

    alarms = [tally(score) for score in (*[0.01] * 8, 0.02, 0.5)]
    judge = faults.Judge([tally(0)], ["background", "rice"], alarms)
    assert judge(tally(0.015))["score"] == 0 and judge(tally(0.05))["score"] == pytest.approx(0.03)
    verdict = judge(tally(0.05), [(1, 0, 0.1)])
    assert verdict["score"] == pytest.approx(0.13)
    assert verdict["fault"] == "labelled rice, corrected in trusted photos to background"


@pytest.fixture
def habitual(plates, segmenter_config):
    """The arguments of an audit of 12 plates whose tomato is always labelled as salmon."""
    shutil.copy(plates / "classes.txt", save("data/classes.txt", ""))
    for photo in sorted((plates / "train/img").iterdir())[:12]:
        mask = pixels(plates / f"train/masks/{photo.stem}.png")
        save(f"data/train/masks/{photo.stem}.png", np.where(mask == 3, 4, mask).astype(np.uint8))
        shutil.copy(photo, save(f"data/train/img/{photo.name}", ""))
    return "audit", segmenter_config, "--data-root", "data", "--out", "out", "--mc-samples", 0


def trust(plates, numbers, names="rice salad cherry salmon steak"):
    """Copies the true masks as a tool would: under new file names. The data has never heard of their cherry."""
    save("fixed/classes.txt", "\n".join(["background", *names.split()]))
    for number in numbers:
        shutil.copy(plates / f"train/img/plate_{number:03}.jpg", save(f"fixed/img/copy_{number}.jpg", ""))
        save(f"fixed/masks/copy_{number}.png", pixels(plates / f"train/masks/plate_{number:03}.png"))
    return "--trusted", "fixed"


def test_corrected_photos_teach_the_audit_a_food_that_the_data_lacks(habitual, plates, capsys):
    options = trust(plates, range(5))
    mmfood(*habitual, *options, "--clean-root", plates)
    ranking = read_csv("out/ranking.csv")
    assert {row["image"] for row in ranking} == {f"plate_{number:03}" for number in range(5, 12)}
    assert ranking[0]["fault"] == "labelled salmon, corrected in trusted photos to cherry"
    scores, errors = ([float(row[name]) for row in ranking] for name in ("score", "true_error"))
    assert spearmanr(scores, errors).statistic > 0.8
    tomato = pixels(plates / f"train/masks/{ranking[0]['image']}.png") == 3
    assert Path("out/classes.txt").read_text().split()[-1] == "cherry"
    assert np.mean(pixels(f"out/suggested/{ranking[0]['image']}.png")[tomato] == 6) > 0.8
    assert read_json("out/audit.json")["settings"]["trusted"] == "fixed"

    capsys.readouterr()
    mmfood(*habitual, *options, "--clean-root", plates)
    assert "7 of 7 photos are done already" in capsys.readouterr().out and read_csv("out/ranking.csv") == ranking
    mmfood(*habitual, *trust(plates, [5]))
    assert "0 of 6 photos are done already" in capsys.readouterr().out
    assert not Path("out/suggested/plate_005.png").exists()


def test_predictions_stand_in_where_the_data_lacks_the_trusted_photos(habitual, plates, capsys):
    mmfood(*habitual, *trust(plates, [20, 21], "rice salad tomato salmon steak"))
    assert "from the model's predictions" in capsys.readouterr().out and len(read_csv("out/ranking.csv")) == 12


def test_what_cannot_be_trusted_is_refused(habitual, segmenter, capsys):
    assert "part of the data under audit" in failure(capsys, *habitual, "--trusted", "data")
    assert "none is left to rank" in failure(capsys, *habitual, "--trusted", shutil.copytree("data", "copy"))
    assert "nowhere" in failure(capsys, *habitual, "--trusted", "nowhere")
    mmfood("predict", segmenter, "data/train/img/plate_000.jpg", "--out", "drafts", "--save-as", "labelme")
    assert "no corrected annotation" in failure(capsys, *habitual, "--trusted", "drafts")
    mmfood("predict", segmenter, "data/train/img", "--out", "coco", "--save-as", "coco", "--mc-samples", 0)
    save("coco/coco.json", Path("coco/coco.json").read_text() + " ")
    assert "doesn't say which were corrected" in failure(capsys, *habitual, "--trusted", "coco")
    assert not Path("out").exists()
