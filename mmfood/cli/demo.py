"""Draw synthetic plates, then train and test a segmenter and a classifier on them."""

import argparse
from pathlib import Path

from mmfood.cli.test import print_metrics
from mmfood.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="O", type=Path, default=Path("work_dirs/demo"), help="(default: work_dirs/demo)"
    )


def run(args: argparse.Namespace) -> None:
    from mmfood.apis import evaluate, load_config, train
    from mmfood.demo import plates
    from mmfood.report.outputs import claim_folder, is_claimed

    for data in (args.out / "plates", args.out / "dishes"):
        if data.exists() and not is_claimed(args.out):
            raise InputError(f"{data}: exists, and the demo would write over it. Choose another --out.")
    out = claim_folder(args.out)
    print("Drawing synthetic photos...")
    plates.write_plates(out / "plates", dict(train=160, val=24))
    plates.write_dishes(out / "dishes", dict(train=80, val=10, test=20))
    results = {}
    for name, data, epochs in (("segmenter", "plates", 15), ("classifier", "dishes", 10)):
        config = Path(plates.__file__).with_name(f"{name}.py")
        cfg = load_config(config, data_root=out / data, work_dir=out / name, epochs=epochs)
        results[name] = evaluate(cfg, train(cfg), samples=30)
    for name, metrics in results.items():
        print(f"\nThe {name}, on synthetic data:")
        print_metrics(metrics)
    print(f"\nPanels:  {out / 'segmenter/test/panels'}")
    print(f"Reports: {out / 'segmenter/test/report.html'}\n         {out / 'classifier/test/report.html'}")
