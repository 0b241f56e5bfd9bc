import logging
import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import DEMO, REPO, mmfood
from huggingface_hub import constants as hub_settings
from hypothesis import settings

from mmfood.demo import plates as synthetic

logging.raiseExceptions = False  # A run's logger outlives the stream that pytest lent it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMFOOD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def bounded_hub_timeout():
    """Some mirrors ask for an endless timeout, but httpcore2 overflows on one of more than 24 days."""
    seconds = min(hub_settings.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub_settings, "HF_HUB_ETAG_TIMEOUT", seconds)
        patch.setenv("HF_HUB_ETAG_TIMEOUT", str(seconds))
        yield


@pytest.fixture(scope="session", autouse=True)
def without_cosmetics():
    """Laying out a run's config and its charts takes a third of a short run. Subprocesses still do both."""
    with pytest.MonkeyPatch.context() as patch:
        # The onedl fork has no such name, and keeps its formatting.
        patch.setattr("mmengine.config.config.FormatCode", lambda text, **_: (text, False), raising=False)
        patch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
        yield


@pytest.fixture(autouse=True)
def own_folder_and_seed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def plates(tmp_path_factory):
    root = tmp_path_factory.mktemp("plates")
    synthetic.write_plates(root, dict(train=48, val=21, test=5), side=80)
    return root


@pytest.fixture(scope="session")
def dishes(tmp_path_factory):
    root = tmp_path_factory.mktemp("dishes")
    synthetic.write_dishes(root, dict(train=48, val=4, test=3))
    return root


@pytest.fixture(scope="session")
def segmenter(plates, tmp_path_factory):
    """A checkpoint that has learned the plates, at 64x48. The one of epoch 24 lies beside it."""
    run = tmp_path_factory.mktemp("segmenter")
    arguments = "--data-root", plates, "--work-dir", run, "--epochs", 25
    mmfood(
        "train", DEMO / "segmenter.py", *arguments, "--cfg-options", "input_size=(64,48)", "train_cfg.val_interval=99"
    )
    return run / "epoch_25.pth"


@pytest.fixture(scope="session")
def segmenter_config(segmenter):
    """The config that its run saved."""
    return segmenter.with_name("segmenter.py")


@pytest.fixture(scope="session")
def exported(segmenter, tmp_path_factory):
    """The segmenter in one pass, calibrated."""
    path = tmp_path_factory.mktemp("exported") / "model.onnx"
    mmfood("export", segmenter, "--out", path, "--views", 60, "--risk", 0.1, "--mc-samples", 40)
    return path


@pytest.fixture(scope="session")
def classifier(dishes, tmp_path_factory):
    """Both stages' checkpoints are kept. The first stage ends with epoch 9."""
    run = tmp_path_factory.mktemp("classifier")
    arguments = "--data-root", dishes, "--work-dir", run, "--epochs", 15
    mmfood("train", DEMO / "classifier.py", *arguments, "--cfg-options", "default_hooks.checkpoint.max_keep_ckpts=-1")
    return run / "epoch_15.pth"


@pytest.fixture
def version_1(own_folder_and_seed):
    """Fills the test's folder with what mmfood 0.1.0 stored. fixtures/make_v1.py says what that is."""
    shutil.unpack_archive(REPO / "tests/fixtures/v1.zip")


@pytest.fixture(scope="session")
def real_data():
    if not (root := os.environ.get("MMFOOD_TEST_DATA")) or not Path(root).is_dir():
        pytest.skip("MMFOOD_TEST_DATA names no folder of real annotation files")
    return Path(root)
