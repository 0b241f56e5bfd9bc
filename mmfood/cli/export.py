"""Write one ONNX file that gives the sampler's answers in one pass, without PyTorch."""

import argparse

from mmfood.cli import common
from mmfood.cli.calibrate import print_calibration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_checkpoints(parser, "a checkpoint, a work directory, or myfood")
    parser.add_argument("--out", metavar="FILE.onnx", required=True)
    parser.add_argument("--data-root", metavar="D", help="(default: the data that the model was trained on)")
    common.add_ann_format(parser)
    parser.add_argument(
        "--photos",
        metavar="P",
        nargs="+",
        default=[],
        help="unlabelled photos to learn from, instead of the train split",
    )
    parser.add_argument(
        "--risk", metavar="ALPHA", type=common.share, help="also calibrate the file, as `calibrate` does"
    )
    parser.add_argument("--int8", action="store_true", help="a smaller and faster file, which is a little less exact")
    parser.add_argument(
        "--views",
        metavar="N",
        type=common.at_least(1),
        help="changed copies of the photos to learn from (default: 800)",
    )
    common.add_sampling(parser)


def run(args: argparse.Namespace) -> None:
    from mmfood.apis import print_table
    from mmfood.export import export
    from mmfood.export.check import agreement_table

    options = {name: getattr(args, name) for name in ("data_root", "ann_format", "photos", "risk", "int8", "views")}
    given = {name: value for name, value in options.items() if value is not None}
    card = export(args.checkpoint, args.out, **given, **common.sampling_options(args))
    assert card.agreement is not None
    header, *rows = agreement_table(card.agreement)
    print_table(header, rows)
    print("Lower is nearer to the sampler. The file passed this check.\n")
    if card.calibration:
        print_calibration(card.calibration)
    print(f"Exported: {args.out}")
