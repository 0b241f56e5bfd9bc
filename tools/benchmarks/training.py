"""Times a training step of GourmetNet on ResNet-101 at 320x320: ours against the literal one.

Ours runs in mixed precision where the hardware gains from it.
"""

import argparse
from typing import Any

import common
import torch
import torch.nn.functional as F
from mmengine.optim import build_optim_wrapper
from mmengine.structures import PixelData
from peers import LiteralNetwork

from mmfood.apis import load_config, print_table
from mmfood.memory import keep_freed_memory
from mmfood.runtime.devices import default_device, with_fast_layout
from mmfood.runtime.task import task_for


def step_seconds(ours: bool, batch_size: int, repeats: int) -> float:
    cfg = load_config("bayes_gourmetnet_uec", amp="auto" if ours else False)
    model = common.build(cfg).train()
    photos = torch.randint(256, (batch_size, 3, 320, 320), dtype=torch.uint8)
    labels = F.interpolate(torch.randint(103, (batch_size, 1, 3, 3), dtype=torch.uint8), 320).long()
    if ours:
        keep_freed_memory()
        with_fast_layout(model)
    with task_for("mmseg").scope():
        from mmseg.structures import SegDataSample

        optimizer = build_optim_wrapper(model, cfg.optim_wrapper)

    def step() -> Any:
        batch = dict(inputs=list(photos), data_samples=[SegDataSample(gt_sem_seg=PixelData(data=m)) for m in labels])
        if ours:
            return model.train_step(batch, optimizer)
        logits = LiteralNetwork(model)(model.data_preprocessor(batch, True)["inputs"])
        return optimizer.update_params(F.cross_entropy(logits, labels[:, 0].to(default_device())))

    return common.median_seconds(dict(step=step), repeats)["step"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    times, rows = [], []
    for name, ours in (("literal, float32", False), ("mmfood", True)):
        elapsed, memory = common.in_own_process(step_seconds, ours, args.batch_size, args.repeats)
        times.append(elapsed)
        rows.append([name, f"{elapsed:.2f}", f"{times[0] / elapsed:.2f}x", f"{memory:.1f}"])
    print_table(["", "s a step", "speed", "peak GB"], rows)


if __name__ == "__main__":
    main()
