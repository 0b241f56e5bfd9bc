"""Fit an abstention threshold with a guarantee, on held-out labelled photos."""

import argparse
from typing import TYPE_CHECKING

from mmfood.cli import common

if TYPE_CHECKING:
    from mmfood.answers import Calibration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_checkpoints(parser, "a checkpoint, a work directory or a .onnx file")
    parser.add_argument(
        "--data-root", metavar="D", required=True, help="data whose val split the model never trained on"
    )
    parser.add_argument(
        "--risk",
        metavar="ALPHA",
        type=common.share,
        required=True,
        help="the share that may be answered wrongly, as in 0.05",
    )
    parser.add_argument("--out", metavar="FILE", required=True, help="the calibrated copy of the checkpoint")
    parser.add_argument(
        "--region",
        choices=("all", "food"),
        default="all",
        help="the pixels that the risk counts (default: all)",
    )
    parser.add_argument(
        "--coverage", type=common.share, default=0.9, help="of the candidates, and of areas' intervals (default: 0.9)"
    )
    parser.add_argument("--split", choices=("val", "test"), help="(default: val, or test without one)")
    common.add_ann_format(parser)
    common.add_sampling(parser)


def run(args: argparse.Namespace) -> None:
    from mmfood.apis import calibrate

    options = {name: getattr(args, name) for name in ("region", "coverage", "ann_format", "split")}
    fitted = calibrate(args.checkpoint, args.data_root, args.risk, args.out, **options, **common.sampling_options(args))
    print_calibration(fitted)
    print(f"Calibrated: {args.out}")


def print_calibration(fitted: Calibration) -> None:
    unit = "pixels" if fitted.servings else "data"
    print(
        f"At a risk of {fitted.risk:.1%}, the model answers for {fitted.answered:.1%} of the held-out {unit}. "
        f"It abstains below a probability of {fitted.threshold:.4f}."
    )
    if fitted.answered < 0.5:
        print(
            f"The guarantee costs much with {fitted.photos} photos. More of them, or a higher risk, would answer more."
        )
    if fitted.servings and fitted.servings.threshold > 1:
        print("No serving will be called sure: these photos can't show that the risk holds. Label more, or raise it.")
    elif fitted.servings:
        print(f"A whole serving is called sure from a confidence of {fitted.servings.threshold:.3f}.")
