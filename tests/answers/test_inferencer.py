import io
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import exif, mmfood, pixels, read_json, save
from mmengine.registry import DefaultScope
from PIL import Image

from mmfood import Inferencer, InputError
from mmfood.apis import Classification, Segmentation


def test_every_kind_of_photo_gives_what_test_gives(segmenter, plates):
    path = plates / "test/img/plate_001.jpg"
    model, rgb = Inferencer(segmenter, mc_samples=5), pixels(path)
    turned = Image.open(save("turned.png", np.rot90(rgb).copy(), exif=exif(6)))
    results = [
        *model([path, str(path), Image.open(path), turned, path.read_bytes(), io.BytesIO(path.read_bytes())]),
        model(path.read_bytes()),
        model(rgb[..., ::-1], channel_order="bgr"),
        Inferencer(segmenter, 5, channel_order="rgb")(rgb),
    ]
    mmfood("test", segmenter, "--mc-samples", 5, "--out", "out")
    for result in results:
        assert np.array_equal(result.mask, pixels("out/masks/plate_001.png"))
        assert np.array_equal(result.entropy, np.load("out/uncertainty/plate_001.npz")["entropy"])
    food = results[0].foods[0]
    assert food.area_share == (results[0].mask == food.class_id).mean() and 0.5 < food.confidence <= 1
    assert Image.open(io.BytesIO(results[0]._repr_png_())).width > 1000
    assert len(model(plates / "test/img")) == 5
    with pytest.raises(InputError, match="must be uint8"):
        model(rgb / 255)


@pytest.mark.parametrize("order", [1, -1])
def test_both_kinds_in_one_process_keep_the_callers_scope(segmenter, classifier, plates, order):
    with DefaultScope.overwrite_default_scope("mine"):
        models = [Inferencer(checkpoint, mc_samples=2) for checkpoint in [segmenter, classifier][::order]]
        results = [model(plates / "test/img/plate_000.jpg") for model in models]
        assert DefaultScope.get_current_instance().scope_name == "mine"
    assert [type(result) for result in results] == [Segmentation, Classification][::order]


def test_an_array_needs_its_channel_order(segmenter, plates):
    with pytest.raises(InputError, match="Pass channel_order='rgb'"):
        Inferencer(segmenter)(pixels(plates / "test/img/plate_000.jpg"))


@pytest.mark.parametrize("wrap", [bytes, io.BytesIO, lambda content: [content]])
def test_an_empty_or_truncated_upload_is_an_error(segmenter, plates, wrap):
    model, content = Inferencer(segmenter, 2), (plates / "test/img/plate_000.jpg").read_bytes()
    with pytest.raises(InputError, match="not a readable image"):
        model(wrap(b""))
    with pytest.raises(InputError, match="truncated"):
        model(wrap(content[:1500]))
    with pytest.raises(InputError, match="truncated"):
        model(Image.open(io.BytesIO(content[:1500])))


@pytest.mark.parametrize("kind", ["segmenter", "classifier"])
def test_threads_get_the_serial_results_and_leave_the_random_state(request, plates, kind):
    checkpoint, photos = request.getfixturevalue(kind), sorted(plates.glob("val/img/*"))
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    model = Inferencer(checkpoint, mc_samples=4)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(model, photos))
    assert together == [model(photo) for photo in photos]
    assert torch.equal(states[0], torch.get_rng_state()) and states[1] == random.getstate()
    assert np.array_equal(states[2], np.random.get_state()[1])  # noqa: NPY002


def test_results_that_differ_are_unequal(segmenter, classifier, plates):
    photo = plates / "test/img/plate_000.jpg"
    segmentation, classification = Inferencer(segmenter, 2)(photo), Inferencer(classifier)(photo)
    assert segmentation == replace(segmentation, mask=segmentation.mask.copy()) != classification
    assert segmentation != replace(segmentation, mask=0 * segmentation.mask)
    assert classification != replace(classification, dish="other")


def test_probabilities_come_on_request(segmenter, plates):
    model, photo = Inferencer(segmenter, 3), plates / "test/img/plate_000.jpg"
    result = model(photo, probabilities=True)
    probs = result.probabilities
    assert model(photo).probabilities is None and probs.shape == (48, 64, 6)
    np.testing.assert_allclose(-(probs * np.log(probs)).sum(-1), result.entropy, atol=1e-5)
    np.testing.assert_allclose(probs.max(-1), result.confidence, atol=1e-6)


def test_one_pass_measures_no_mutual_information(segmenter, plates):
    assert Inferencer(segmenter, 0)(plates / "test/img/plate_000.jpg").mutual_information is None
    mmfood("test", segmenter, "--mc-samples", 0, "--out", "out")
    assert np.isnan(np.load("out/uncertainty/plate_000.npz")["mutual_information"]).all()
    assert read_json("out/metrics.json")["AUROC_mutual_information"] is None


def test_the_inferencer_is_imported_without_torch():
    script = "import sys, mmfood.answers, mmfood.report.segmentation\nfrom mmfood import Inferencer\n"
    script += "print(sorted({'torch', 'mmengine'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_an_empty_path_and_an_unknown_device_are_refused(segmenter):
    with pytest.raises(InputError, match="path is empty"):
        Inferencer(segmenter, mc_samples=0)("")
    for device in ("gpu", "cuda:99"):
        with pytest.raises(InputError, match=f"device='{device}' can't be used"):
            Inferencer(segmenter, device=device)
