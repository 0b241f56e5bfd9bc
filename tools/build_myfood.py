#!/usr/bin/env python3
"""Rebuilds the shipped model `myfood`: trains on MyFood's train split, and calibrates on its val split."""

import argparse
import tempfile
from pathlib import Path

import torch

from mmfood import shipped
from mmfood.apis import calibrate, load_config, train
from mmfood.files import write_file
from mmfood.memory import keep_freed_memory
from mmfood.runtime.weights import Content, checkpoint_bytes

RISK = 0.05
MOST_BYTES = 4_000_000


def for_any_data(checkpoint: Content) -> Content:
    """Without this machine's paths and times, and reading a user's own photos in `test` and `calibrate`."""
    record = checkpoint["mmfood"]
    for dataset in (
        record["dataset"],
        record["testing"]["test_dataloader"]["dataset"],
        *record["training"]["datasets"],
    ):
        dataset.update(type="FoodSegDataset", data_root=None)
    del record["run"]
    meta = dict(dataset_meta=checkpoint["meta"]["dataset_meta"])
    return dict(state_dict=checkpoint["state_dict"], meta=meta, mmfood=record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", required=True)
    parser.add_argument("--out", type=Path, default=shipped.MODEL_DIR / "myfood.pth")
    args = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as work_dir:
        trained = train(load_config("bayes_dinov2_myfood", data_root=args.data_root, work_dir=work_dir))
        calibrated = Path(work_dir, "calibrated.pth")
        calibrate(trained, args.data_root, RISK, calibrated, region="food")
        content = checkpoint_bytes(for_any_data(torch.load(calibrated, weights_only=True)))
    if len(content) > MOST_BYTES:
        raise SystemExit(f"The model has {len(content):,} bytes, and the package allows {MOST_BYTES:,}.")
    write_file(args.out, content)
    print(f"Wrote {args.out}: {len(content):,} bytes.")


if __name__ == "__main__":
    main()
