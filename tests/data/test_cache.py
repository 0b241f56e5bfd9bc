import os
import stat
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import block, noise, save

from mmfood.seg.datasets import FoodSegDataset
from mmfood.seg.transforms import LoadMask, LoadPhoto


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MMFOOD_CACHE", str(tmp_path / "cache"))
    save("data/classes.txt", "background\nrice\nsoup")


def add_photo(name):
    return save(f"data/train/img/{name}.png", noise(96, 128)), save(f"data/train/masks/{name}.png", block(1, 96, 128))


def load_all():
    return list(FoodSegDataset(data_root="data", pipeline=[LoadPhoto((32, 16)), LoadMask()]))


def entries():
    return [path for path in Path("cache").rglob("*") if path.is_file()]


def test_large_photos_are_decoded_once_and_again_when_they_change(monkeypatch):
    photo, mask = add_photo("a")
    (first,) = load_all()
    with monkeypatch.context() as patch:
        patch.setattr("mmfood.runtime.pipelines.read_photo", None)
        patch.setattr("mmfood.data.annotations.read_mask", None)
        assert all(np.array_equal(load_all()[0][key], first[key]) for key in ("img", "gt_seg_map"))
    save(photo, 255 - noise(96, 128))
    save(mask, block(2, 96, 128))
    (changed,) = load_all()
    assert np.array_equal(changed["img"], 255 - first["img"]) and changed["gt_seg_map"].max() == 2
    assert len([path for path in Path("data").rglob("*") if path.is_file()]) == 3


def test_the_cache_is_private_and_keeps_nothing_stale():
    files = [*add_photo("a"), *add_photo("b")]
    save("cache/shrunken/of_version_1.npy", "anyone can read this")
    load_all()
    assert [stat.S_IMODE(path.stat().st_mode) for path in entries()] == [0o600] * 4
    for path in files:
        path.chmod(0o640)
    load_all()
    assert len(entries()) == 4
    for path in files[2:]:
        path.unlink()
    load_all()
    assert len(entries()) == 2


def test_a_full_cache_gives_up_only_entries_that_are_not_in_use(monkeypatch):
    monkeypatch.setenv("MMFOOD_CACHE_GB", "1e-5")
    for name in "abcdefgh":
        add_photo(name)
    load_all()
    kept = entries()
    assert 7000 < sum(path.stat().st_size for path in kept) <= 10_400
    load_all()
    assert entries() == kept
    for path in kept:
        os.utime(path, (0, time.time() - 2 * 24 * 3600))
    add_photo("0")
    load_all()
    assert set(entries()) - set(kept) and sum(path.stat().st_size for path in entries()) <= 10_400
