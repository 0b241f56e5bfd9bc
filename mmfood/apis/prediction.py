"""Predicts on files and folders, and writes masks, maps, a table and a gallery."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import all_gather_object, get_dist_info, is_main_process
from PIL import Image
from tqdm import tqdm

from mmfood.apis.inferencer import Inferencer, find_photos
from mmfood.apis.results import Classification, Result, Segmentation
from mmfood.errors import InputError
from mmfood.files import PathLike, write_csv
from mmfood.report.outputs import Background, claim_folder, save_image, save_segmentation
from mmfood.report.pages import Card, Gallery, write_page

_FOOD_COLUMNS = ["image", "food", "class_id", "area_share", "confidence", "uncertainty"]
_CALIBRATED_COLUMNS = ["area_low", "area_high", "unsure_share", "unfamiliar"]


def predict(checkpoint: PathLike, inputs: Iterable[PathLike], out: PathLike, **options: Any) -> list[str]:
    """Write the outputs for every readable photo, and give the errors of the others.

    `options` are those of `Inferencer`. Under torchrun, each process takes its share of the photos.
    """
    photos = list(find_photos(inputs).items())
    inferencer, writer = Inferencer(checkpoint, **options), Background()
    out = claim_folder(out)
    rank, processes = get_dist_info()
    own = photos[rank::processes]
    done: dict[str, tuple[list[dict[str, Any]], Card]] = {}
    errors: list[str] = []
    for result in tqdm(inferencer.stream(own), "Predicting", len(own), unit="photo", disable=rank > 0):
        if isinstance(result, InputError):
            errors.append(str(result))
        else:
            writer.submit(_save, out, result)
            done[result.name] = result.rows(), _card(result)
    writer.finish()
    shares = all_gather_object((done, errors))
    done = {name: entry for share, _ in shares for name, entry in share.items()}
    errors = sorted(error for _, share in shares for error in share)
    if is_main_process() and done:
        in_order = [done[name] for name, _ in photos if name in done]
        rows = [row for photo_rows, _ in in_order for row in photo_rows]
        food_columns = _FOOD_COLUMNS + (_CALIBRATED_COLUMNS if inferencer.calibration else [])
        write_csv(out / "predictions.csv", food_columns if "food" in rows[0] else list(rows[0]), rows)
        notes = [f"{len(done)} photos, most uncertain first: the ones to label next.", *errors]
        write_page(out / "report.html", "Predictions", notes, gallery=Gallery([card for _, card in in_order]))
    return errors


def _save(out: Path, result: Result) -> None:
    save_image(out / "panels" / f"{result.name}.jpg", result.panel())
    if isinstance(result, Segmentation):
        maps = {name: getattr(result, name) for name in ("entropy", "mutual_information", "confidence")}
        save_segmentation(out, result.name, result.mask, maps, result.palette)
        unsure = out / "unsure" / f"{result.name}.png"
        if result.unsure is None:
            unsure.unlink(missing_ok=True)  # It would belong to an earlier model's mask.
        else:
            save_image(unsure, Image.fromarray(result.unsure))


def _card(result: Result) -> Card:
    values, flags = dict(uncertainty=result.uncertainty), ["unfamiliar"] if result.unfamiliar else []
    if isinstance(result, Classification):
        foods, lines = (
            [result.dish],
            [f"{result.dish} ({result.cuisine}), {result.confidence:.0%} sure, by the {result.route} classifier"],
        )
        flags += ["unsure"] if result.unsure else []
    else:
        assert isinstance(result, Segmentation)
        values["mutual information"] = float(np.mean(result.mutual_information))
        foods, lines = [food.name for food in result.foods], []
        for food in result.foods:
            bounds = " ({:.1%} to {:.1%})".format(*food.area_interval) if food.area_interval else ""
            lines.append(f"{food.name}: {food.area_share:.1%} of the photo{bounds}, {food.confidence:.0%} sure")
    return Card(
        result.name,
        f"panels/{result.name}.jpg",
        values,
        lines or ["no food found"],
        dict(food=foods, flag=flags),
    )
