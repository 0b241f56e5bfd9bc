"""Two CPU processes on 5 photos give what one process gives."""

import os
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DEMO, REPO, mmfood, opened, pixels, read_csv, read_json, save

from mmfood.apis import load_config
from mmfood.runtime.runner import join_processes_of


def tool(script, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    variables = dict(os.environ, PYTHON=sys.executable, PORT=str(port), CUDA_VISIBLE_DEVICES="")
    done = subprocess.run(
        [REPO / "tools" / script, *map(str, arguments)], env=variables, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr[-3000:]


def run_script(script):
    tool("dist.sh", 2, os.path.relpath(save("script.py", script).resolve().with_suffix(""), REPO / "tools"))


def numbers(row):
    return {key: float(value) for key, value in row.items() if str(value).replace(".", "").isdigit()}


def assert_same_rows(name):
    one, two = read_csv(f"one/{name}"), read_csv(f"two/{name}")
    assert [row["image"] for row in one] == [row["image"] for row in two]
    assert [numbers(row) for row in two] == [pytest.approx(numbers(row), rel=0.01, abs=1e-3) for row in one]


def test_testing_predicting_and_auditing(segmenter, segmenter_config, plates):
    """In one launch, since starting the processes takes longer than the three commands."""
    commands = dict(
        test=("test", segmenter_config, segmenter),
        predict=("predict", segmenter, plates / "test/img"),
        audit=("audit", segmenter_config, segmenter, "--split", "test"),
    )
    together = []
    for name, arguments in commands.items():
        mmfood(*arguments, "--mc-samples", 4, "--out", f"one/{name}")
        together.append([*map(str, arguments), "--mc-samples=4", f"--out=two/{name}", "--launcher=pytorch"])
    run_script(f"from mmfood import cli\nassert not any(map(cli.run, {together}))")

    one, two = read_json("one/test/metrics.json"), read_json("two/test/metrics.json")
    assert numbers(two) == pytest.approx(numbers(one), rel=2e-3)
    assert sum(two["curves"]["pixels"]["reliability"]["pixels"]) == 5 * 64 * 48
    for path in Path("one/test/masks").iterdir():
        assert np.mean(pixels(path) == pixels(Path("two/test/masks", path.name))) > 0.999
    assert_same_rows("predict/predictions.csv")
    assert_same_rows("audit/ranking.csv")


def test_training_a_segmenter_averages_the_processes_gradients(plates):
    """Without anything random or per batch, two batches of 4 take the step that one of 8 takes."""
    config = f"""
_base_ = {str(DEMO / "segmenter.py")!r}
input_size = 32
__norm = dict(type="GN", num_groups=1)
model = dict(backbone=dict(dropout=0, norm_cfg=__norm), decode_head=dict(norm_cfg=__norm), balance=0)
del _base_.train_dataloader.dataset.pipeline[2:4]
train_dataloader = dict(dataset=dict(indices=8))
optim_wrapper = dict(_delete_=True, optimizer=dict(type="SGD", lr=0.1))
param_scheduler = None
train_cfg = dict(max_epochs=1)
"""
    arguments = save("plain.py", config), "--data-root", plates, "--work-dir"
    mmfood("train", *arguments, "start", "--cfg-options", "optim_wrapper.optimizer.lr=0")
    mmfood("train", *arguments, "one")
    tool("dist_train.sh", arguments[0], 2, *arguments[1:], "two")
    start, one, two = (
        opened(f"{run}/epoch_1.pth")["state_dict"]["decode_head.conv_seg.weight"] for run in ("start", "one", "two")
    )
    assert (one - start).abs().max() > 1e-3
    torch.testing.assert_close(two, one, atol=1e-5, rtol=0)


def test_training_a_classifier_runs_both_stages(dishes):
    keep = "--cfg-options", "env_cfg.dist_cfg.timeout=200"
    tool("dist_train.sh", DEMO / "classifier.py", 2, "--data-root", dishes, "--epochs", 2, "--work-dir", "run", *keep)
    first, second = opened("run/epoch_1.pth"), opened("run/epoch_2.pth")
    before, after = first["state_dict"], second["state_dict"]
    changed = {key.split(".")[1] for key in before if not torch.equal(before[key], after[key])}
    assert changed == {"cuisine_head", "local_heads", "local_stage"} and second["meta"]["iter"] == 8


def test_a_configs_options_reach_the_process_group(monkeypatch):
    started = []
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda **options: started.append(options))
    monkeypatch.setattr("mmfood.runtime.processes.default_device", lambda: torch.device("cpu"))
    join_processes_of(load_config("bayes_gourmetnet_uec", {"env_cfg.dist_cfg.timeout": 7200}, launcher="pytorch"))
    assert started == [dict(backend="gloo", timeout=timedelta(hours=2))]


def test_a_process_may_outwait_the_groups_timeout_and_ends_without_its_threads():
    script = """
import atexit, os, pathlib, time
from mmfood.runtime.processes import join_processes, wait_for_all
def name_threads():
    names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
    pathlib.Path(f"threads_{os.environ['RANK']}").write_text("".join(names))
atexit.register(name_threads)
join_processes("pytorch", dict(timeout=60))
wait_for_all()
import datetime, torch.distributed as dist
dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=1))
time.sleep(3 * (os.environ["RANK"] == "0"))
wait_for_all()
"""
    run_script(script)
    assert "gloo" not in Path("threads_0").read_text() + Path("threads_1").read_text()
