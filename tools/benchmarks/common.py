"""What the benchmarks share: a clock, photos, an untrained checkpoint, and a process for each measurement."""

import contextlib
import io
import multiprocessing
import resource
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS
from PIL import Image

from mmfood.answers import Calibration, ModelCard
from mmfood.apis import load_config
from mmfood.demo.plates import FOODS, draw_plate
from mmfood.runtime.devices import default_device
from mmfood.runtime.saved import SavedModel
from mmfood.runtime.task import task_for
from mmfood.runtime.upstream.torch_private import is_batch_norm
from mmfood.runtime.weights import to_plain

warnings.filterwarnings("ignore")


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], Any]) -> float:
    start = now()
    work()
    return now() - start


def median_seconds(works: dict[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """Takes turns, so that a change in the machine's speed hits all alike. The first turn warms up."""
    turns = [[seconds(work) for work in works.values()] for _ in range(repeats + 1)]
    return dict(zip(works, np.median(turns[1:], 0).tolist(), strict=True))


def _measured(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    with contextlib.redirect_stdout(io.StringIO()):
        result = work(*args)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return result, (torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else resident) / 1e9


def in_own_process(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """The result, and the peak memory in GB: the GPU's where one is used. NaN if memory ran out."""
    # Forking saves each measurement the imports. It is safe while this process has run no tensor code.
    context = multiprocessing.get_context("fork" if default_device().type == "cpu" else "spawn")
    with ProcessPoolExecutor(1, context) as pool:
        try:
            return pool.submit(_measured, work, *args).result()
        except BrokenProcessPool, torch.OutOfMemoryError:
            return float("nan"), float("nan")


def write_photos(root: Path, count: int, size: tuple[int, int], classes: int) -> None:
    """Synthetic plates with sensor noise, as a test split with `classes` classes."""
    rng = np.random.default_rng(0)
    for folder in ("img", "masks"):
        (root / "test" / folder).mkdir(parents=True)
    (root / "classes.txt").write_text("\n".join(["background", *(f"food {i}" for i in range(1, classes))]))
    for index in range(count):
        photo, mask = draw_plate(list(FOODS)[:3], 128, rng)
        noisy = np.asarray(photo.resize(size)) + rng.integers(-5, 6, (*size[::-1], 1), dtype=np.int16)
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(root / f"test/img/{index}.jpg", quality=92)
        Image.fromarray(mask).resize(size, Image.Resampling.NEAREST).save(root / f"test/masks/{index}.png")


def paper_config(network: str, size: tuple[int, int], data_root: Path) -> Any:
    """The paper's model with 103 classes, on the photos of `write_photos`."""
    own = {"test_dataloader.dataset.type": "FoodSegDataset", "test_dataloader.num_workers": 0}
    return load_config(f"bayes_{network}_uec", own, data_root=data_root, input_size=size)


def build(cfg: Any) -> Any:
    torch.manual_seed(0)
    with task_for(cfg.default_scope).scope():
        return revert_sync_batchnorm(MODELS.build(cfg.model)).to(default_device())


def write_checkpoint(cfg: Any, path: Path) -> None:
    """Random weights, with BatchNorm statistics that keep the activations in a trained model's range."""
    model = build(cfg).train()
    for layer in model.modules():
        if is_batch_norm(layer):
            layer.momentum = 1.0
        if hasattr(layer, "norm3"):
            torch.nn.init.constant_(layer.norm3.weight, 0.2)
    with torch.no_grad():
        model(torch.randn(4, 3, 160, 160, device=default_device()))
    metainfo = dict(classes=["background", *(f"food {i}" for i in range(1, 103))])
    pipeline = cfg.test_dataloader.dataset.pipeline
    record = to_plain(dict(format_version=1, scope="mmseg", model=cfg.model, pipeline=pipeline, metainfo=metainfo))
    torch.save(dict(state_dict=model.state_dict(), meta=dict(dataset_meta=metainfo), mmfood=record), path)


def calibrated(card: ModelCard) -> ModelCard:
    """With a made-up calibration, which costs `finish` as much as a fitted one."""
    references = np.ones((100, 1), np.float32)  # One channel broadcasts to any backbone's features.
    return replace(
        card, calibration=Calibration(0.05, "all", 0.9, 100, 1.3, 0.7, 0.9, 2.0, references, 0.1, card.sampling)
    )


def plain_network(checkpoint: Path, photos: Sequence[Image.Image]) -> tuple[Any, list[torch.Tensor]]:
    """A checkpoint's segmentor as MMSeg builds it, and each photo as its input [1, 3, H, W]."""
    saved = SavedModel.open(checkpoint)
    with task_for("mmseg").scope():
        (model,) = saved.build(default_device())
        pipeline = Compose(list(saved.card().preprocessing.steps))
    packed = [pipeline(dict(photo=photo))["inputs"] for photo in photos]
    return model, model.data_preprocessor(dict(inputs=packed))["inputs"].split(1)
