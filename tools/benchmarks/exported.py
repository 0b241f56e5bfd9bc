"""Times an exported GourmetNet on ResNet-101 against the paper's loop, from an encoded photo to a result.

The weights are random, so the student learns from few views and its agreement is not judged.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import common
import torch
from peers import make_peer

from mmfood import Inferencer
from mmfood.apis import print_table
from mmfood.data.photos import read_photo, resize
from mmfood.export import export
from mmfood.memory import keep_freed_memory

SIZE = (320, 320)
PAPER = "The paper's loop, 100 samples"


def prepare(folder: Path) -> None:
    keep_freed_memory()
    common.write_photos(folder, 5, (640, 480), 103)
    common.write_checkpoint(common.paper_config("gourmetnet", SIZE, folder), folder / "model.pth")
    options = dict(photos=[folder / "test/img"], views=4, mc_samples=2)
    with (
        mock.patch("mmfood.export.check.failures", return_value=[]),
        mock.patch("mmfood.export.distilling._FEWEST_STEPS", 1),
    ):
        for name in ("float32", "int8"):
            export(folder / "model.pth", folder / f"{name}.onnx", int8=name == "int8", **options)


def time_the_loop(folder: Path) -> float:
    """It starts from a tensor, and ends with the maps at the network's size."""
    model, (photo,) = common.plain_network(folder / "model.pth", [read_photo(folder / "test/img/0.jpg")])
    loop = make_peer("plain loop", model, tuned=False)
    loop(photo, 1)
    return common.seconds(lambda: loop(photo, 100))


def time_all(folder: Path, repeats: int) -> dict[str, float]:
    keep_freed_memory()
    encoded = (folder / "test/img/0.jpg").read_bytes()
    model, _ = common.plain_network(folder / "model.pth", [read_photo(encoded)])

    def as_input() -> torch.Tensor:
        pixels = torch.frombuffer(bytearray(resize(read_photo(encoded), SIZE).tobytes()), dtype=torch.uint8)
        return model.data_preprocessor(dict(inputs=[pixels.view(*SIZE, 3).permute(2, 0, 1).flip(0)]))["inputs"]

    @torch.no_grad()
    def dropout_off() -> None:
        meta = dict(ori_shape=SIZE, img_shape=SIZE)
        model.inference(as_input(), [meta]).argmax(1)

    models = {
        "mmfood's checkpoint, dropout off, float32": Inferencer(folder / "model.pth", 0, precision="float32"),
        "Exported": Inferencer(folder / "float32.onnx"),
        "Exported with int8": Inferencer(folder / "int8.onnx"),
    }
    works = {"PyTorch, dropout off, float32": dropout_off} | {
        name: partial(each, encoded) for name, each in models.items()
    }
    seconds = common.median_seconds(works, repeats)
    return {f"{PAPER}, with mmfood's allocator setting": time_the_loop(folder), **seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--work-dir", type=Path, help="keeps the exported files for another run")
    args = parser.parse_args()
    os.environ["TQDM_DISABLE"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.work_dir or Path(scratch)
        if not (folder / "int8.onnx").exists():
            common.in_own_process(prepare, folder)
        seconds = {PAPER: common.in_own_process(time_the_loop, folder)[0]}
        seconds |= common.in_own_process(time_all, folder, args.repeats)[0]
    rows = [[name, f"{value:.3f}", f"{seconds[PAPER] / value:.0f}x"] for name, value in seconds.items()]
    print_table(["", "s a photo", "speed"], rows)


if __name__ == "__main__":
    main()
