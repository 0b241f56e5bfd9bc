"""Draw synthetic plates, train and test a segmenter and a classifier on them, and export the segmenter."""

import argparse
from pathlib import Path

from mmfood.cli.test import print_metrics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="O", type=Path, default=Path("work_dirs/demo"), help="(default: work_dirs/demo)"
    )


def run(args: argparse.Namespace) -> None:
    from mmfood.demo.run import EXPORTED, run_demo

    out = args.out
    results = run_demo(out)
    for name, metrics in results.items():
        print(f"\nThe {name}, on synthetic data:")
        print_metrics(metrics)
    print("\nThe reports explain these scores.")
    print(f"Panels:  {out / 'segmenter/test/panels'}")
    print(f"Reports: {out / 'segmenter/test/report.html'}\n         {out / 'classifier/test/report.html'}")
    print(f"In one pass, without PyTorch: mmfood predict {out / EXPORTED} {out / 'plates/val/img'} --out results")
