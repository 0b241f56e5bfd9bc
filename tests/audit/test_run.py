import shutil
from pathlib import Path

import pytest
import torch
from helpers import DEMO, contents, failure, mmfood, pixels, read_csv, read_json, save

from mmfood import InputError
from mmfood.apis import load_config
from mmfood.audit import audit, folds
from mmfood.seg import MCSampler

DAMAGED = {"plate_003", "plate_010"}


@pytest.fixture
def noisy(plates):
    root = Path(shutil.copytree(plates, "noisy"))
    for name in DAMAGED:
        save(root / f"train/masks/{name}.png", 0 * pixels(root / f"train/masks/{name}.png"))
    return root


@pytest.fixture
def run(segmenter, segmenter_config, noisy):
    """Audits, and gives the names of the photos that it had to sample."""

    def run(out="out", stop_at=None, checkpoint=segmenter, **options):
        sampled = []

        def observe(name, *_):
            if name == stop_at:
                raise KeyboardInterrupt
            sampled.append(name)

        cfg = load_config(segmenter_config, {"train_dataloader.dataset.indices": 12}, data_root=noisy)
        audit(cfg, out, checkpoint, observe=observe, **dict(samples=2) | options)
        return sampled

    return run


def test_emptied_masks_rank_first(run, noisy, plates):
    before = {path: path.read_bytes() for path in noisy.rglob("*.png")}
    run(clean_root=plates)
    worst = read_csv("out/ranking.csv")[:2]
    assert {row["image"] for row in worst} == DAMAGED and worst[0]["EM2"] == ""
    assert all(row["fault"].startswith("food left as background") for row in worst)
    assert float(worst[0]["score"]) == pytest.approx(float(worst[0]["true_error"]), rel=0.3)
    assert read_json("out/audit.json")["comparison"][0]["overlap"]["score"] == 1
    assert (pixels("out/suggested/plate_003.png") == pixels(plates / "train/masks/plate_003.png")).mean() > 0.85
    assert {path: path.read_bytes() for path in noisy.rglob("*.png")} == before


def test_resuming_redoes_only_what_changed(run, noisy, segmenter):
    run("whole")
    with pytest.raises(KeyboardInterrupt):
        run(stop_at="plate_007")
    assert len(run()) == 5 and read_csv("out/ranking.csv") == read_csv("whole/ranking.csv")
    assert run(lambda_=0.3) == [] and read_csv("out/ranking.csv") != read_csv("whole/ranking.csv")
    save(noisy / "train/masks/plate_001.png", pixels(noisy / "train/masks/plate_002.png"))
    assert run() == ["plate_001"]
    everything = [f"plate_{index:03}" for index in range(12)]
    assert run(samples=3) == everything and run(samples=3) == []
    assert run(samples=3, checkpoint=segmenter.with_name("epoch_24.pth")) == everything


def test_no_fold_model_sees_the_photos_that_it_scores(noisy, monkeypatch):
    cell_owners, photos_seen_by, scored = [], {}, []
    pool_cells, train_probe = folds.pool_cells, folds.train_probe

    def watched_pool(*args):
        cells, labels, owners = pool_cells(*args)
        cell_owners.append(owners)
        return cells, labels, owners

    def watched_training(cells, labels, allowed, *args):
        head = train_probe(cells, labels, allowed, *args)
        photos_seen_by[head.conv_seg.bias.sum().item()] = set(cell_owners[0][allowed].tolist())
        return head

    class WatchedSampler(MCSampler):
        def __init__(self, networks, *args):
            super().__init__(networks, *args)
            self.head = networks[0].decode_head.conv_seg.bias.sum().item()

        def estimate(self, batch):
            scored.append((int(Path(batch[0]["data_samples"].img_path).stem[-3:]), photos_seen_by[self.head]))
            return super().estimate(batch)

    monkeypatch.setattr(folds, "pool_cells", watched_pool)
    monkeypatch.setattr(folds, "train_probe", watched_training)
    monkeypatch.setattr("mmfood.audit.models.MCSampler", WatchedSampler)
    arguments = "audit", DEMO / "segmenter.py", "--data-root", noisy, "--folds", 3, "--out", "out", "--mc-samples"
    mmfood(*arguments, 2)
    assert [(photo, photo in seen, len(seen)) for photo, seen in scored] == [(photo, False, 32) for photo in range(48)]
    mmfood(*arguments, 3)  # Other sampling reuses the heads.
    assert len(photos_seen_by) == 3 and len(scored) == 96
    # This backbone has no ImageNet weights, so its features are poor.
    assert {row["image"] for row in read_csv("out/ranking.csv")[:5]} >= DAMAGED


@pytest.mark.parametrize("options", [dict(samples=20_000), dict(layers=["neck.*"])])
def test_folds_check_their_options_before_they_train(noisy, monkeypatch, options):
    monkeypatch.setattr(folds, "pool_cells", None)
    with pytest.raises(InputError, match=r"20000 samples|matches no dropout layer"):
        audit(load_config(DEMO / "segmenter.py", data_root=noisy), "out", folds=2, **options)


def test_a_corrected_suggestion_is_never_written_over(run):
    run()
    save("out/suggested/plate_003.png", pixels("out/suggested/plate_004.png"))
    before = contents("out")
    with pytest.raises(InputError, match=r"have changed since: suggested/plate_003\.png"):
        run(samples=3)
    assert contents("out") == before


def test_training_leaves_marked_photos_out(noisy, capsys):
    save("review.csv", "image,mark\nplate_003,drop\nplate_010,fix\nplate_001,keep\n")
    options = "--cfg-options", "input_size=(32,32)", "train_dataloader.batch_size=2"
    mmfood("train", DEMO / "segmenter.py", "--data-root", noisy, "--exclude", "review.csv", "--epochs", 1, *options)
    assert torch.load("work_dirs/segmenter/epoch_1.pth", weights_only=True)["meta"]["iter"] == 23


def test_an_audit_needs_a_model(noisy, capsys):
    assert "--folds" in failure(capsys, "audit", DEMO / "segmenter.py", "--data-root", noisy, "--out", "out")
