"""Predicts on files and folders, and writes masks, maps, a table and a gallery."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from tqdm import tqdm

from mmfood.answers.estimator import Estimator
from mmfood.answers.inferencer import Inferencer
from mmfood.answers.inputs import find_photos, unread_pictures
from mmfood.answers.results import Result, Segmentation
from mmfood.data import prelabels
from mmfood.data.classes import class_list_text
from mmfood.data.photos import jpeg_bytes
from mmfood.errors import InputError
from mmfood.files import PathLike, Row, csv_text, json_text
from mmfood.report.folder import OutputFolder
from mmfood.report.pages import Gallery, GalleryEntry, page_html, path_from
from mmfood.report.team import Team
from mmfood.report.writer import BackgroundWriter

OUTPUT_NAMES = (
    "masks",
    "uncertainty",
    "unsure",
    "panels",
    "plots",
    "metrics.json",
    "per_photo.csv",
    "predictions.csv",
    "predictions.jsonl",
    "report.html",
    "classes.txt",
    *prelabels.OUTPUT_NAMES,
)
"""What `test` and `predict` may write in their folder."""


@dataclass(frozen=True)
class _Summary:
    """What the tables and the page need of a photo."""

    rows: list[Row]
    line: str
    entry: GalleryEntry


class Predicted(NamedTuple):
    lines: list[str]
    """Those of predictions.jsonl, one for each readable photo."""
    errors: list[str]
    """Of the other photos."""


def write_predictions(
    open_model: Callable[[], Inferencer], inputs: Iterable[PathLike], out: PathLike, save_as: str | None, team: Team
) -> Predicted:
    """Write the outputs for every readable photo.

    The model is opened last, since that is slow. Each of the team's processes takes its share of the photos.
    """
    prelabels.check_format(save_as)
    inputs = list(inputs)
    paths = find_photos(inputs)
    photos = list(paths.items())
    folder = OutputFolder(out, "predict", OUTPUT_NAMES)
    inferencer = open_model()
    name, has_masks = inferencer.estimator.name, inferencer.estimator.has_masks
    if save_as and not has_masks:
        raise InputError(f"{name}: is a classifier, which has no outlines to save. Leave out --save-as.")

    team.begin(folder)
    own_share = photos[team.rank :: team.size]
    summaries: dict[str, _Summary] = {}
    errors: list[str] = []
    outlines = prelabels.OutlineWriter(save_as, folder.path, inferencer.classes, folder.write) if save_as else None
    with BackgroundWriter() as writer:
        results = inferencer.stream(own_share)
        for result in tqdm(results, "Predicting", len(own_share), unit="photo", disable=team.rank > 0):
            if isinstance(result, InputError):
                errors.append(str(result))
                continue
            picture = f"panels/{result.name}.jpg"
            writer.submit(partial(_write_photo, folder, result, picture))
            if outlines and isinstance(result, Segmentation):
                writer.submit(partial(outlines.add, result.name, paths[result.name], result.mask))
            line = json_text(result.to_dict(), indent=None)
            entry = replace(result.gallery_entry(picture), original=path_from(folder.path, paths[result.name]))
            summaries[result.name] = _Summary(result.rows(), line, entry)
    team.wait()
    shares = team.gather((summaries, errors))
    outlined = [photo for share in team.gather(outlines.waiting if outlines else []) for photo in share]
    summaries = {photo: summary for share, _ in shares for photo, summary in share.items()}
    errors = sorted([*(error for _, share in shares for error in share), *unread_pictures(inputs)])
    in_order = [summaries[photo] for photo, _ in photos if photo in summaries]
    if team.rank == 0 and in_order:
        _write_overview(folder, in_order, inferencer.estimator, errors)
        if has_masks:
            folder.write("classes.txt", class_list_text(inferencer.classes))
        if outlines:
            outlines.finish(outlined)
        calibrated = inferencer.calibration is not None
        folder.finish(dict(inferencer.card.sampling.to_dict(), checkpoint=name, calibrated=calibrated))
    return Predicted([summary.line for summary in in_order], errors)


def _write_photo(folder: OutputFolder, result: Result, picture: str) -> None:
    folder.write(picture, jpeg_bytes(result.panel()))
    for name, content in result.files():
        folder.write(name, content)


def _write_overview(folder: OutputFolder, summaries: Sequence[_Summary], model: Estimator, errors: list[str]) -> None:
    rows = [dict(row, checkpoint=model.name) for summary in summaries for row in summary.rows]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    folder.write("predictions.csv", csv_text(columns, rows))
    folder.write("predictions.jsonl", "".join(summary.line for summary in summaries))
    notes = [f"{len(summaries)} photos, by {model.name}. Those to label next come first: unknown food, then doubt."]
    gallery = Gallery([summary.entry for summary in summaries], is_wide=model.has_masks)
    folder.write("report.html", page_html("Predictions", notes + errors, gallery=gallery))
