import numpy as np
from helpers import block, noise, save

from mmfood.seg.datasets import FoodSegDataset
from mmfood.seg.transforms import LoadMask, LoadPhoto


def test_large_photos_are_decoded_once_and_again_when_they_change(tmp_path, monkeypatch):
    photo, mask = save("data/train/img/a.png", noise(96, 128)), save("data/train/masks/a.png", block(1, 96, 128))
    save("data/classes.txt", "background\nrice\nsoup")
    dataset = FoodSegDataset(data_root="data", pipeline=[LoadPhoto((32, 16)), LoadMask()])
    first = dataset[0]
    with monkeypatch.context() as patch:
        patch.setattr("mmfood.runtime.datasets.read_photo", None)
        patch.setattr("mmfood.data.samples.read_mask", None)
        assert all(np.array_equal(dataset[0][key], first[key]) for key in ("img", "gt_seg_map"))
    save(photo, 255 - noise(96, 128))
    save(mask, block(2, 96, 128))
    assert np.array_equal(dataset[0]["img"], 255 - first["img"]) and dataset[0]["gt_seg_map"].max() == 2
    assert len([path for path in (tmp_path / "data").rglob("*") if path.is_file()]) == 3
