"""Segment or classify any photos, from a checkpoint alone."""

import argparse
import sys
from pathlib import Path

from mmfood.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="MODEL", help="a checkpoint, a work directory, or myfood")
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="photos, and folders of them")
    parser.add_argument("--out", metavar="O", required=True, help="the folder for the results")
    common.add_save_as(parser, "the masks")
    common.add_sampling(parser)
    common.add_launcher(parser)


def run(args: argparse.Namespace) -> int:
    from mmengine.dist import is_main_process

    from mmfood.apis import predict
    from mmfood.runtime.processes import join_processes

    join_processes(args.launcher)
    errors = predict(args.checkpoint, args.inputs, args.out, args.save_as, **common.sampling_options(args))
    if is_main_process():
        for error in errors:
            print(f"mmfood: skipped {error}", file=sys.stderr)
        if (report := Path(args.out, "report.html")).exists():
            print(f"Report: {report}")
    return 1 if errors else 0
