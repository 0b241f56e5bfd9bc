"""List every problem in a dataset, and draw what it holds."""

import argparse
import sys
from pathlib import Path

from mmfood.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a config file, or the name of a shipped one")
    common.add_config_options(parser)
    parser.add_argument("--out", metavar="O", help="(default: check_data/ in the work directory)")


def run(args: argparse.Namespace) -> int:
    from mmfood.apis import check_data

    cfg = common.config_from(args, args.config)
    out = Path(args.out or Path(cfg.work_dir, "check_data"))
    problems = check_data(cfg, out)
    for problem in problems:
        print(problem, file=sys.stderr)
    print(f"Problems found: {len(problems)}")
    if (out / "report.html").exists():
        print(f"Report: {out / 'report.html'}")
    return 1 if problems else 0
