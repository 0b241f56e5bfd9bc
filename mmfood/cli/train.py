"""Train a segmenter or a classifier."""

import argparse

from mmfood.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a config file, or the name of a shipped one")
    common.add_config_options(parser)
    parser.add_argument("--epochs", type=common.at_least(1), metavar="N", help="scales the whole schedule")
    parser.add_argument("--resume", action="store_true", default=None, help="continue from the last checkpoint")
    parser.add_argument("--extend", metavar="CHECKPOINT", help="add the data's foods to this model, such as myfood")
    parser.add_argument("--amp", action="store_true", default=None, help="mixed precision, on a CPU or a GPU")
    parser.add_argument("--exclude", metavar="FILE", help="the audit's review.csv: leave out photos marked fix or drop")
    parser.add_argument("--seed", type=common.at_least(0), metavar="S", help="(default: 0)")
    common.add_launcher(parser)


def run(args: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmfood.apis import train

    settings = {name: getattr(args, name) for name in ("epochs", "resume", "amp", "exclude", "seed")}
    checkpoint = train(common.config_from(args, args.config, **settings), args.extend)
    if is_main_process():
        print(f"Trained: {checkpoint}")
