"""Test a checkpoint with MC-dropout, and write metrics, predictions and a report."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mmfood import shipped
from mmfood.cli import common

if TYPE_CHECKING:
    from mmfood.report.metrics import Metrics

_CONFIG_SUFFIXES = (".py", ".json", ".yaml", ".yml")
_CHECKPOINT_SUFFIXES = (".pth", ".pt", ".ckpt", ".safetensors", ".onnx")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help="(default: what the checkpoint stores)")
    parser.add_argument(
        "checkpoints",
        metavar="CHECKPOINT",
        nargs="*",
        help="a file or a work directory; several are an ensemble (default: the config's run, or the newest one)",
    )
    common.add_sampling(parser)
    common.add_config_options(parser)
    parser.add_argument("--out", metavar="O", help="(default: test/ in the work directory)")
    parser.add_argument("--show-dir", metavar="P", help="where a segmenter's panels go (default: O/panels)")
    parser.add_argument(
        "--allow-changes",
        action="store_true",
        help="test under other settings than the model was trained with, such as another input size",
    )
    common.add_launcher(parser)


def run(args: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmfood.apis import evaluate, saved_config
    from mmfood.runtime.saved import SavedModel
    from mmfood.runtime.work_dirs import POINTER, newest_run

    if args.config and _names_a_config(args.config, is_alone=not args.checkpoints):
        cfg = common.config_from(args, args.config)
        model = SavedModel.open(args.checkpoints or cfg.work_dir)
        out = Path(cfg.work_dir, "test")
    else:
        model = SavedModel.open([args.config, *args.checkpoints] if args.config else args.work_dir or newest_run())
        cfg = saved_config(model, common.config_options(args), **common.config_settings(args))
        is_run = args.work_dir or Path(cfg.work_dir, POINTER).exists()
        out = Path(cfg.work_dir, "test" if is_run else f"{model.first.path.stem}_test")
    out = Path(args.out or out)
    metrics = evaluate(
        cfg, model, out, args.show_dir, allow_changes=args.allow_changes, **common.sampling_options(args)
    )
    if is_main_process():
        print_metrics(metrics)
        print(f"\nReport: {out / 'report.html'}")


def _names_a_config(name: str, is_alone: bool) -> bool:
    path = Path(name)
    if path.suffix in _CONFIG_SUFFIXES:
        return True
    # A run's folder has the name of its shipped config.
    if (shipped.CONFIG_DIR / f"{name}.py").is_file() and not (is_alone and (path / "last_checkpoint").exists()):
        return True
    return not (path.exists() or path.suffix in _CHECKPOINT_SUFFIXES or shipped.model(name))


def print_metrics(metrics: Metrics) -> None:
    from mmfood.apis import print_table
    from mmfood.runtime.task import task_for

    for header, *rows in task_for(metrics["settings"]["task"]).tables(metrics):
        print_table(header, rows)
