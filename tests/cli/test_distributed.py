"""Two CPU processes on 5 photos give what one process gives."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DEMO, REPO, mmfood, pixels, read_csv, read_json


def tool(script, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    variables = dict(os.environ, PYTHON=sys.executable, PORT=str(port), CUDA_VISIBLE_DEVICES="")
    done = subprocess.run(
        [REPO / "tools" / script, *map(str, arguments)], env=variables, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr[-3000:]


def numbers(row):
    return {key: float(value) for key, value in row.items() if str(value).replace(".", "").isdigit()}


def assert_same_rows(name):
    one, two = read_csv(f"one/{name}"), read_csv(f"two/{name}")
    assert [row["image"] for row in one] == [row["image"] for row in two]
    assert [numbers(row) for row in two] == [pytest.approx(numbers(row), rel=0.01, abs=1e-3) for row in one]


def test_testing(segmenter):
    (config,) = segmenter.parent.glob("*/config.py")
    mmfood("test", config, segmenter, "--mc-samples", 4, "--out", "one")
    tool("dist_test.sh", config, segmenter, 2, "--mc-samples", 4, "--out", "two")
    one, two = read_json("one/metrics.json"), read_json("two/metrics.json")
    assert numbers(two) == pytest.approx(numbers(one), rel=2e-3)
    assert sum(two["curves"]["pixels"]["reliability"]["pixels"]) == 5 * 64 * 48
    for path in Path("one/masks").iterdir():
        assert np.mean(pixels(path) == pixels(Path("two/masks", path.name))) > 0.999


def test_predicting(segmenter, plates):
    arguments = segmenter, plates / "test/img", "--mc-samples", 4, "--out"
    mmfood("predict", *arguments, "one")
    tool("dist.sh", 2, "predict", *arguments, "two")
    assert_same_rows("predictions.csv")


def test_auditing(segmenter):
    (config,) = segmenter.parent.glob("*/config.py")
    arguments = config, segmenter, "--split", "test", "--mc-samples", 4, "--out"
    mmfood("audit", *arguments, "one")
    tool("dist.sh", 2, "audit", *arguments, "two")
    assert_same_rows("ranking.csv")


@pytest.mark.parametrize(("config", "data", "steps"), [("segmenter.py", "plates", 6), ("classifier.py", "dishes", 8)])
def test_training(request, config, data, steps):
    root = request.getfixturevalue(data)
    tool("dist_train.sh", DEMO / config, 2, "--data-root", root, "--epochs", 2, "--work-dir", "run")
    assert torch.load("run/epoch_2.pth", weights_only=True)["meta"]["iter"] == steps
