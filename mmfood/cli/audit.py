"""Rank a split's photos by how badly they are annotated, and write a page for reviewing them."""

import argparse
from pathlib import Path

from mmfood.cli import common

_PRINTED_PHOTOS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a config file, or the name of a shipped one")
    parser.add_argument(
        "checkpoint", metavar="CHECKPOINT", nargs="?", help="(default: the work directory's best or last)"
    )
    parser.add_argument("--out", metavar="O", required=True, help="the folder for the results; a rerun resumes")
    parser.add_argument(
        "--folds",
        metavar="K",
        type=common.at_least(2),
        help="train K small models instead of using a checkpoint (20 samples each by default)",
    )
    parser.add_argument("--trusted", metavar="D", help="a few corrected photos, to learn habitual mistakes from")
    parser.add_argument("--clean-root", metavar="D", help="a better annotation of the same photos, to compare with")
    parser.add_argument("--split", choices=("train", "val", "test"), default="train", help="(default: train)")
    parser.add_argument(
        "--lambda", dest="lambda_", metavar="L", type=float, default=0.1, help="of EM1 to EM3 (default: 0.1)"
    )
    common.add_save_as(parser, "the suggested masks")
    common.add_sampling(parser)
    common.add_config_options(parser)
    common.add_launcher(parser)


def run(args: argparse.Namespace) -> None:
    from mmfood.apis import print_table
    from mmfood.audit import audit
    from mmfood.audit.review_page import comparison_table

    cfg = common.config_from(args, args.config)
    options = {
        name: getattr(args, name)
        for name in ("checkpoint", "folds", "split", "trusted", "clean_root", "lambda_", "save_as")
    }
    results = audit(cfg, args.out, **options, **common.sampling_options(args))
    if not results["ranking"]:  # Only the first process has it.
        return
    worst = [[row["image"], f"{row['score']:.3f}", row["fault"]] for row in results["ranking"][:_PRINTED_PHOTOS]]
    print_table(["worst photos", "score", "likely fault"], worst)
    if results["comparison"]:
        header, *rows = comparison_table(results["comparison"])
        print_table(header, rows)
    print(f"\nReport: {Path(args.out, 'report.html')}")
