"""Arguments that several commands share, and their table printer."""

import argparse
import os
from collections.abc import Callable, Sequence
from typing import Any

from mmfood.errors import InputError


def at_least(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not lowest <= int(text) < 2**32:
            raise argparse.ArgumentTypeError(f"{text} is out of range: use a whole number from {lowest} to 2^32")
        return int(text)

    return whole_number


def add_ann_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ann-format",
        type=str.lower,
        choices=("masks", "labelme", "coco"),
        help="where your data has several",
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
        help="dropout samples; 0 is one pass with dropout off (default: 100)",
    )
    parser.add_argument(
        "--independent-masks",
        action="store_true",
        help="draw each sample's masks on their own, as the papers do",
    )
    parser.add_argument("--float32", action="store_true", help="never sample a segmenter in bfloat16")
    parser.add_argument("--seed", type=at_least(0), metavar="S", help="determines the masks (default: 0)")


def sampling_options(args: argparse.Namespace, samples_key: str = "mc_samples") -> dict[str, Any]:
    """The sampling options that were given."""
    options = {
        samples_key: args.mc_samples,
        "seed": args.seed,
        "precision": "float32" if args.float32 else None,
        "stratified": False if args.independent_masks else None,
    }
    return {key: value for key, value in options.items() if value is not None}


def add_launcher(parser: argparse.ArgumentParser) -> None:
    default = "pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none"
    parser.add_argument(
        "--launcher",
        choices=("none", "pytorch", "slurm", "mpi"),
        default=default,
        help="how the processes were started (pytorch under torchrun)",
    )
    parser.add_argument("--local-rank", "--local_rank", help=argparse.SUPPRESS)


def config_from(args: argparse.Namespace, source: Any, **settings: Any) -> Any:
    from mmengine.config import DictAction

    from mmfood.apis import load_config

    options = {}
    for option in args.cfg_options:
        key, equals, value = option.partition("=")
        if not equals or value.count("(") != value.count(")") or value.count("[") != value.count("]"):
            raise InputError(f"--cfg-options {option}: write KEY=VALUE, with no spaces and with paired brackets.")
        options[key] = DictAction._parse_iterable(value)
    given = dict(data_root=args.data_root, ann_format=args.ann_format, work_dir=args.work_dir)
    return load_config(source, options, launcher=getattr(args, "launcher", "none"), **given | settings)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for first, *others in rows:
        print(first.ljust(widths[0]), *map(str.rjust, others, widths[1:]), sep="  ")
