"""Test a checkpoint with MC-dropout, and write metrics, predictions and a report."""

import argparse
from pathlib import Path
from typing import Any

from mmfood.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help="(default: that of the newest run in work_dirs/)")
    parser.add_argument("checkpoint", metavar="CHECKPOINT", nargs="?", help="(default: the work directory's last)")
    common.add_sampling(parser)
    common.add_config_options(parser)
    parser.add_argument("--out", metavar="O", help="(default: test/ in the work directory)")
    parser.add_argument("--show-dir", metavar="P", help="where a segmenter's panels go (default: O/panels)")
    common.add_launcher(parser)


def run(args: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmfood.apis import evaluate
    from mmfood.apis.checkpoints import Trained
    from mmfood.apis.evaluation import run_config
    from mmfood.runtime.record import newest_run

    checkpoint = args.checkpoint
    if args.config and not args.config.endswith(".pth"):
        cfg = common.config_from(args, args.config)
    else:
        checkpoint = Trained.open(args.config or args.work_dir or newest_run())
        print(f"Testing the run in {checkpoint.path.parent}, with its own config.")
        cfg = common.config_from(args, run_config(checkpoint), work_dir=checkpoint.path.parent)
    out = Path(args.out or Path(cfg.work_dir, "test"))
    metrics = evaluate(cfg, checkpoint, out, args.show_dir, **common.sampling_options(args, "samples"))
    if is_main_process():
        print_metrics(metrics)
        print(f"\nReport: {out / 'report.html'}")


def print_metrics(metrics: dict[str, Any]) -> None:
    from mmfood.report import classification, segmentation

    for table in (segmentation if "mIoU" in metrics else classification).tables(metrics):
        common.print_table(table)
