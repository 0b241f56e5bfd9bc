"""Segment or classify any photos, from a checkpoint or an exported file."""

import argparse
import json
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from mmfood.cli import common
from mmfood.errors import require_full_install

_PRINTED_PHOTOS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="MODEL", help="a checkpoint, a work directory, a .onnx file, or myfood")
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="photos, and folders of them")
    parser.add_argument("--out", metavar="O", required=True, help="the folder for the results")
    common.add_save_as(parser, "the masks")
    common.add_sampling(parser)
    common.add_launcher(parser)


def run(args: argparse.Namespace) -> int:
    from mmfood.answers.inferencer import Inferencer
    from mmfood.answers.prediction import write_predictions
    from mmfood.report.team import Team

    team = Team()
    if args.launcher != "none":
        require_full_install("--launcher")
        from mmfood.runtime.processes import JoinedTeam, join_processes

        join_processes(args.launcher)
        team = JoinedTeam()
    open_model = partial(Inferencer, args.checkpoint, **common.sampling_options(args))  # type: ignore[misc]
    lines, errors = write_predictions(open_model, args.inputs, args.out, args.save_as, team)
    if team.rank == 0:
        for error in errors:
            print(f"mmfood: skipped {error}", file=sys.stderr)
        for photo in map(json.loads, lines[:_PRINTED_PHOTOS]):
            answers = [_in_words(answer) for answer in photo.get("servings", [photo])]
            print(f"{photo['image']}: {', '.join(answers) or 'no food'}")
        if others := lines[_PRINTED_PHOTOS:]:
            print(f"and {len(others)} more")
        if lines:
            print(f"Report: {Path(args.out, 'report.html')}")
    return 1 if errors else 0


def _in_words(answer: Mapping[str, object]) -> str:
    """A serving, or a classified photo."""
    name = answer.get("food") or answer.get("dish")
    return f"{name} ({answer['status']})" if name else "unknown food"
