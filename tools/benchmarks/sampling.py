"""Times MC-dropout side by side, on the same weights and photos, each contender in a process of its own.

Setting a model up is not timed. mmfood's times include reading the photo and, for `test` and
`predict`, writing every file and the report. The peers start from a tensor and write nothing.
"""

import argparse
import itertools
import os
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any
from unittest import mock

import common
import torch
from peers import PEERS, make_peer
from tqdm import tqdm

from mmfood import apis
from mmfood.data.photos import read_photo
from mmfood.memory import keep_freed_memory
from mmfood.runtime.devices import default_device
from mmfood.seg import MCSampler

OURS = ("mmfood API, float32", "mmfood API", "mmfood API, calibrated", "mmfood predict", "mmfood test")
CONTENDERS = (*PEERS, *(f"{peer}, tuned" for peer in PEERS), *OURS)


def time_peer(name: str, folder: Path, samples: int) -> float:
    model, photos = common.plain_network(folder / "model.pth", [read_photo(path) for path in folder.glob("test/img/*")])
    run = make_peer(name.removesuffix(", tuned"), model, name.endswith("tuned"))
    run(photos[0].flip(-1), samples if photos[0].is_cuda else 1)
    return common.seconds(lambda: [run(photo, samples) for photo in photos])


def time_ours(name: str, folder: Path, samples: int, network: str, size: tuple[int, int]) -> float:
    checkpoint, photos = folder / "model.pth", folder / "test/img"
    precision = "float32" if name.endswith("float32") else "auto"
    starts, sample = [], MCSampler.sample

    def warm_up_then_start(sampler: MCSampler, *args: Any) -> Any:
        if not starts:
            brief = sampler.card.sampling.changed(mc_samples=samples if sampler.device.type == "cuda" else 3)
            with mock.patch.object(sampler, "card", sampler.card.sampled_with(brief)):
                sample(sampler, *args)
            starts.append(common.now())
        return sample(sampler, *args)

    with mock.patch.object(MCSampler, "sample", warm_up_then_start):
        if "API" in name:
            model = apis.Inferencer(checkpoint, samples, precision=precision)
            if name.endswith("calibrated"):
                model.estimator.card = common.calibrated(model.card)
            model(photos)
        elif "predict" in name:
            apis.predict(checkpoint, [photos], folder / "predicted", mc_samples=samples)
        else:
            apis.evaluate(common.paper_config(network, size, folder), checkpoint, folder / "tested", mc_samples=samples)
    return common.now() - starts[0]


def time_one(name: str, folder: Path, samples: int, network: str, size: tuple[int, int]) -> float:
    torch.backends.cudnn.benchmark = True
    # The commands tune the allocator, so an expert's peer gets that too.
    if name.endswith(("tuned", "predict", "test")):
        keep_freed_memory()
    return time_ours(name, folder, samples, network, size) if name in OURS else time_peer(name, folder, samples)


def fastest_of_turns(contenders: list[str], turns: int, title: str, *job: Any) -> dict[str, tuple[float, float]]:
    """Each contender's seconds and peak GB in its best turn. A busy host only ever adds time."""
    runs = defaultdict(list)
    for contender in tqdm([*contenders] * turns, title, disable=False, leave=False):
        runs[contender].append(common.in_own_process(time_one, contender, *job))
    return {contender: min(own) for contender, own in runs.items()}


def prepare(folder: Path, photos: int, network: str, size: tuple[int, int]) -> None:
    common.write_photos(folder, photos, (640, 480), 103)
    common.write_checkpoint(common.paper_config(network, size, folder), folder / "model.pth")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=["gourmetnet", "deeplabv3plus"])
    parser.add_argument("--sizes", nargs="+", default=["320x320", "480x360"])
    parser.add_argument("--samples", nargs="+", type=int, default=[10, 100])
    parser.add_argument("--photos", type=int, default=1 if default_device().type == "cpu" else 50)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--turns", type=int, default=1, help="how often each runs; its fastest turn counts")
    args = parser.parse_args()
    os.environ["TQDM_DISABLE"] = "1"
    for network, text in itertools.product(args.networks, args.sizes):
        width, height = map(int, text.split("x"))
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            common.in_own_process(prepare, folder, args.photos, network, (width, height))
            for samples in args.samples:
                title = f"{network}, {text}, T = {samples}, on {default_device()}"
                results = fastest_of_turns(args.only, args.turns, title, folder, samples, network, (width, height))
                baseline = results[args.only[0]][0]
                rows = [
                    [contender, f"{elapsed / args.photos:.3f}", f"{baseline / elapsed:.2f}x", f"{memory:.2f}"]
                    for contender, (elapsed, memory) in results.items()
                ]
                apis.print_table([title, "s a photo", f"speed against {args.only[0]}", "peak GB"], rows)


if __name__ == "__main__":
    main()
