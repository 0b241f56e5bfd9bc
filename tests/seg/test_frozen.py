"""The Bayesian head on frozen DINOv2 features."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from helpers import failure, mmfood, opened, pixels, read_csv, read_json, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmfood import Inferencer, InputError
from mmfood.answers.estimate import entropy_of
from mmfood.apis import calibrate
from mmfood.runtime.saved import SavedModel
from mmfood.seg import TASK, FrozenViT
from mmfood.seg.frozen import caching_features
from mmfood.seg.frozen.examples import PatchExamples
from mmfood.seg.frozen.guide import by_patch, enlarge

DINOV2 = "vit_small_patch14_reg4_dinov2.lvd142m"


def training(data, work_dir, *arguments, epochs=10):
    places = "--data-root", data, "--work-dir", work_dir, "--epochs", epochs
    return "train", "bayes_dinov2_custom", *places, *arguments, "--cfg-options", "input_size=(84,84)"


@pytest.fixture(scope="module")
def frozen(plates, tmp_path_factory):
    run = tmp_path_factory.mktemp("frozen")
    mmfood(*training(plates, run))
    return run / "epoch_10.pth"


@pytest.fixture(scope="module")
def backbone():
    return FrozenViT(DINOV2)


@torch.no_grad()
def test_the_features_are_timms_and_are_computed_once(backbone, monkeypatch):
    photos, files = torch.randn(2, 3, 28, 42), [save(name, "a photo") for name in ("a.jpg", "b.jpg")]
    published = timm.create_model(DINOV2, pretrained=True, dynamic_img_size=True).eval()
    (expected,) = published.forward_intermediates(photos, 1, norm=True, intermediates_only=True)
    torch.testing.assert_close(backbone.train()(photos)[1], expected, atol=1e-4, rtol=0)
    with caching_features(files):
        first = backbone(photos)[1]
        torch.testing.assert_close(first, expected, atol=0.01, rtol=0)
        assert not torch.equal(backbone(photos.flip(-1))[1], first)  # Other pixels from the same files
        backbone(photos)
        monkeypatch.setattr(backbone.network, "forward_features", None)
        assert torch.equal(backbone(photos)[1], first)


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 4))
def test_each_cell_mixes_the_patches_around_its_own(seed, height, width):
    rng = np.random.default_rng(seed)
    values, weights = rng.random((height, width, 2)), rng.dirichlet(np.ones(9), (height, width, 49))
    expected = np.zeros((7 * height, 7 * width, 2))
    for y, x in np.ndindex(expected.shape[:2]):
        for neighbour, (down, across) in enumerate(np.ndindex(3, 3)):
            patch = np.clip(y // 7 + down - 1, 0, height - 1), np.clip(x // 7 + across - 1, 0, width - 1)
            expected[y, x] += weights[y // 7, x // 7, y % 7 * 7 + x % 7, neighbour] * values[patch]
    enlarged = enlarge(torch.tensor(values[None]), torch.tensor(weights[None])).movedim(1, -1)
    np.testing.assert_allclose(enlarged[0], expected)
    assert torch.equal(by_patch(enlarged)[0, -1, 0, 9], enlarged[0, -6, 2])


def test_the_examples_are_a_uniform_sample():
    examples = PatchExamples(3, 1)
    for value in range(1, 11):
        examples.show(torch.full((1001, 1), float(value)), torch.tensor([1] * 1000 + [2]))
    assert examples.kept.tolist() == [0, 512, 10]
    for class_id in (1, 2):
        shares = examples.draw(torch.full((20_000,), class_id)).long().flatten().bincount() / 20_000
        assert shares.tolist() == pytest.approx([0] + [0.1] * 10, abs=0.045)


@torch.no_grad()
def test_the_sampler_gives_what_a_plain_loop_does(frozen, plates):
    photo = Image.open(plates / "test/img/plate_000.jpg").resize((84, 84))
    (estimate,) = Inferencer(frozen, mc_samples=1000).estimates([photo])
    with TASK.scope():
        (model,) = SavedModel.open(frozen).build(torch.device("cpu"))
    inputs = torch.from_numpy(np.array(photo)[..., ::-1].copy()).permute(2, 0, 1)
    head = model.decode_head
    patches = head.look_at(model.backbone(model.data_preprocessor(dict(inputs=[inputs]))["inputs"]))
    head.entry_dropout.train()
    head.hidden_dropout.train()
    samples = np.array([head.logits_of(patches.descriptions).softmax(-1) for _ in range(2000)])
    information = entropy_of(samples.mean(0)) - entropy_of(samples).mean(0)
    maps = torch.from_numpy(np.concatenate([samples.mean(0), information[..., None]], -1))
    expected = F.interpolate(enlarge(maps, patches.guide), 84, mode="bilinear")[0].movedim(0, -1).numpy()
    np.testing.assert_allclose(estimate.probs, expected[..., :-1], atol=0.02)
    np.testing.assert_allclose(estimate.entropy, entropy_of(expected[..., :-1]), atol=0.03)
    np.testing.assert_allclose(estimate.mutual_information, expected[..., -1], atol=0.002, rtol=0.2)
    assert estimate.mutual_information.max() > 0.01


def test_every_command_works(frozen, plates):
    mmfood("test", frozen, "--out", "tested")
    assert read_json("tested/metrics.json")["mIoU"] > 80
    calibrate(frozen, plates, 0.1, "calibrated.pth")
    save("photos/tall.png", Image.open(plates / "test/img/plate_000.jpg").resize((90, 400)))
    mmfood("predict", "calibrated.pth", "photos", "--out", "predicted")
    truth = Image.open(plates / "test/masks/plate_000.png").resize((90, 400), Image.Resampling.NEAREST)
    assert (pixels("predicted/masks/tall.png") == truth).mean() > 0.95
    root = Path(shutil.copytree(plates, "data"))
    save(root / "val/masks/plate_007.png", np.zeros((80, 80), np.uint8))
    for out, model in (("checkpoint", [frozen]), ("folds", ["--folds", 2])):
        options = "--data-root", root, "--split", "val", "--out", out, "--cfg-options", "input_size=84"
        mmfood("audit", "bayes_dinov2_custom", *model, *options)
        assert read_csv(f"{out}/ranking.csv")[0]["image"] == "plate_007"


def test_mmsegs_tools_and_an_ensemble_agree_with_one_pass(frozen, plates):
    from mmseg.apis import inference_model, init_model  # Only after mmfood.seg

    photo = plates / "test/img/plate_001.jpg"
    single, twice = (Inferencer(model, mc_samples=0)(photo) for model in (frozen, [frozen, frozen]))
    upstream = inference_model(init_model(frozen.with_name("bayes_dinov2_custom.py"), str(frozen), "cpu"), str(photo))
    assert (upstream.pred_sem_seg.data[0].numpy() == single.mask).mean() > 0.99 and single.mutual_information is None
    assert np.array_equal(single.mask, twice.mask) and twice.mutual_information.max() < 1e-5


def test_a_checkpoint_names_its_backbone_and_refuses_another(frozen):
    checkpoint = opened(frozen)
    assert [key for key in checkpoint["state_dict"] if key.startswith("backbone")] == ["backbone.weights_hash"]
    checkpoint["state_dict"]["backbone.weights_hash"][0] += 1
    torch.save(checkpoint, "other.pth")
    with pytest.raises(InputError, match="is not the backbone that this checkpoint was trained on"):
        Inferencer("other.pth")


def test_offline_the_message_says_what_to_copy(frozen, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert Inferencer(frozen).classes[0] == "background"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=f"hf download timm/{DINOV2} .* into {tmp_path}"):
        Inferencer(frozen)
    monkeypatch.setattr("mmfood.seg.frozen.backbone.hub_file", lambda _: save("model.safetensors", "cut short"))
    with pytest.raises(InputError, match=r"model\.safetensors: is truncated"):
        Inferencer(frozen)


def relabelled(plates, root, photos, foods):
    """A dataset of these photos in which only `foods` are labelled."""
    classes = (plates / "classes.txt").read_text().split("\n")
    save(f"{root}/classes.txt", "\n".join(classes[class_id] for class_id in (0, *foods)))
    for name in photos:
        mask = pixels(plates / f"train/masks/{name}.png")
        save(f"{root}/train/masks/{name}.png", sum((mask == food) * np.uint8(i) for i, food in enumerate(foods, 1)))
        save(f"{root}/train/img/{name}.png", Image.open(plates / f"train/img/{name}.jpg"))
    return classes


def test_extending_learns_a_food_and_keeps_those_that_its_photos_leave_unlabelled(plates, capsys):
    foods = {path.stem: set(np.unique(pixels(path))) for path in sorted(plates.glob("train/masks/*"))}
    old_foods = sorted(set().union(*foods.values()) - {0, 1})
    classes = relabelled(plates, "old", [name for name in foods if 1 not in foods[name]], old_foods)
    relabelled(plates, "new", [name for name in foods if 1 in foods[name]][:6], [1])
    mmfood(*training("old", "first", epochs=15), "hold_out=0")
    shutil.rmtree("old")
    extending = "train", "bayes_dinov2_custom", "--data-root", "new", "--extend", "first", "--work-dir"
    mmfood(*extending, "second")
    assert Inferencer("second").classes == ["background", *(classes[food] for food in old_foods), classes[1]]
    mmfood("test", "second", "--data-root", plates, "--mc-samples", 0)
    ious = [row["IoU"] for row in read_json("second/test/metrics.json")["per_class"] if row["IoU"] is not None]
    assert len(ious) > 4 and min(ious) > 65
    mmfood(*extending, "second", "--resume", "--epochs", 21)
    assert "holds the model to extend" in failure(capsys, *extending, "first")


def test_only_a_frozen_backbone_extends(segmenter, frozen, plates, capsys):
    assert "load_from=" in failure(capsys, *training(plates, "run", "--extend", segmenter))
    arguments = "train", "bayes_gourmetnet_custom_small", "--data-root", plates, "--extend", frozen
    assert "such as bayes_dinov2_custom" in failure(capsys, *arguments)
