"""Arguments that several commands share."""

import argparse
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from mmfood.errors import InputError

if TYPE_CHECKING:
    from mmengine.config import Config

    from mmfood.answers.settings import SamplingOptions


def at_least(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not lowest <= int(text) < 2**32:
            raise argparse.ArgumentTypeError(f"{text} is out of range: use a whole number from {lowest} to 2^32")
        return int(text)

    return whole_number


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def add_checkpoints(parser: argparse.ArgumentParser, kinds: str) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT", nargs="+", help=f"{kinds}; several are an ensemble")


def add_ann_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ann-format",
        type=str.lower,
        choices=("masks", "labelme", "coco", "yolo", "cvat"),
        help="where your data has several",
    )


def add_save_as(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--save-as",
        type=str.lower,
        choices=("labelme", "coco"),
        help=f"also write {what} as outlines, to correct in a labelling tool",
    )


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-root", metavar="D", help="the dataset's folder, for every loader")
    add_ann_format(parser)
    parser.add_argument("--work-dir", metavar="W", help="the run's folder (default: work_dirs/ and the config's name)")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="change config keys, as in model.backbone.depth=50",
    )


def add_sampling(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mc-samples",
        type=at_least(0),
        metavar="T",
        help="dropout samples; 0 is one pass with dropout off (default: 100, or the calibration's)",
    )
    parser.add_argument(
        "--independent-masks",
        action="store_true",
        help="draw each sample's masks on their own, as the papers do",
    )
    parser.add_argument("--float32", action="store_true", help="never sample a segmenter in bfloat16")
    parser.add_argument("--seed", type=at_least(0), metavar="S", help="determines the masks (default: 0)")


def sampling_options(args: argparse.Namespace) -> SamplingOptions:
    """Those that were not given are None."""
    return {
        "mc_samples": args.mc_samples,
        "seed": args.seed,
        "precision": "float32" if args.float32 else None,
        "stratified": False if args.independent_masks else None,
    }


def add_launcher(parser: argparse.ArgumentParser) -> None:
    default = "pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none"
    parser.add_argument(
        "--launcher",
        choices=("none", "pytorch", "slurm", "mpi"),
        default=default,
        help="how the processes were started (pytorch under torchrun)",
    )
    parser.add_argument("--local-rank", "--local_rank", help=argparse.SUPPRESS)


def config_options(args: argparse.Namespace) -> dict[str, object]:
    """The `--cfg-options`, by key."""
    from mmfood.runtime.upstream.mmengine_private import parse_option_value

    options = {}
    for option in args.cfg_options:
        key, equals, value = option.partition("=")
        if not equals or value.count("(") != value.count(")") or value.count("[") != value.count("]"):
            raise InputError(f"--cfg-options {option}: write KEY=VALUE, with no spaces and with paired brackets.")
        options[key] = parse_option_value(value)
    return options


def config_settings(args: argparse.Namespace) -> dict[str, object]:
    """The flags that set a config's top-level keys."""
    launcher = getattr(args, "launcher", "none")
    return dict(data_root=args.data_root, ann_format=args.ann_format, work_dir=args.work_dir, launcher=launcher)


def config_from(args: argparse.Namespace, source: str, **settings: object) -> Config:
    from mmfood.apis import load_config

    return load_config(source, config_options(args), **config_settings(args), **settings)
