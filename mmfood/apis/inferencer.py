"""Predicts from a checkpoint alone, for a segmenter or a classifier."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.logging import print_log
from PIL import Image, ImageOps

from mmfood.apis.checkpoints import Trained
from mmfood.apis.predictors import ClassificationPredictor, Packed, SegmentationPredictor
from mmfood.apis.results import Result
from mmfood.data.folders import list_files, unique_names
from mmfood.data.photos import MAX_PIXELS, read_photo, resize, to_rgb
from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.report.outputs import is_output
from mmfood.report.panels import tile_size
from mmfood.runtime.devices import default_device
from mmfood.uncertainty.calibration import FORMAT_VERSION, Calibration

Photo = PathLike | np.ndarray | Image.Image


def find_photos(inputs: Iterable[PathLike]) -> dict[str, Path]:
    """The photos among files and below folders, by output name. mmfood's own outputs are skipped."""
    found: dict[Path, Path] = {}
    for source in (Path(os.path.abspath(path)) for path in inputs):  # noqa: PTH100  (links keep their names)
        paths = list_files(source, skip=is_output) if source.is_dir() else [source]
        if not paths:
            raise InputError(f"{source}: no photos found. Put JPEG, PNG, WebP or HEIC files there.")
        for path in paths:
            found.setdefault(path, source if source.is_dir() else source.parent)
    names = unique_names(list(found), list(found.values()))
    return dict(zip(names, found, strict=True))


def pack_calibration(calibration: Calibration) -> dict[str, Any]:
    return asdict(calibration) | dict(references=torch.from_numpy(calibration.references))


def _unpack_calibration(trained: Trained) -> Calibration | None:
    if not (stored := trained.record.get("calibration")):
        return None
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"{trained.path}: calibrated by a newer mmfood. Upgrade to open it.")
    return Calibration(**stored | dict(references=stored["references"].numpy()))


class Inferencer:
    """Call it on a path, an array or a PIL image for one result, or on a folder or a list for a list.

    Args:
        checkpoint: A file from `train` or `calibrate`, or a work directory.
        mc_samples: 0 is one pass with dropout off. By default 100, or what the calibration used.
        channel_order: That of arrays: 'bgr' as OpenCV and OpenMMLab have it, or 'rgb'.
        sampling: Other options of `MCSampler`, such as `stratified`.
    """

    def __init__(
        self,
        checkpoint: PathLike | Trained,
        mc_samples: int | None = None,
        seed: int = 0,
        device: str | torch.device | None = None,
        channel_order: str = "bgr",
        **sampling: Any,
    ) -> None:
        if channel_order not in ("bgr", "rgb"):
            raise InputError(f"channel_order={channel_order!r} is unknown. Use 'bgr' or 'rgb'.")
        trained = checkpoint if isinstance(checkpoint, Trained) else Trained.open(checkpoint)
        self.calibration, self._channel_order = _unpack_calibration(trained), channel_order
        if self.calibration:
            used = self.calibration.sampling
            sampling.setdefault("stratified", used["stratified"])
            if mc_samples is None:
                mc_samples = used["mc_samples"]
            elif mc_samples != used["mc_samples"]:
                message = f"{trained.path} was calibrated with {used['mc_samples']} samples, not {mc_samples}."
                print_log(f"{message} Its guarantees hold only for that number.", "current", logging.WARNING)
        kind = SegmentationPredictor if trained.scope == "mmseg" else ClassificationPredictor
        if kind is ClassificationPredictor:
            sampling.pop("precision", None)  # It always runs in float32.
        target = default_device() if device is None else torch.device(device)
        with torch.random.fork_rng([]):  # Building a model draws its initial weights.
            self.predictor = kind(trained, target, samples=mc_samples, seed=seed, **sampling)
        self.classes: list[str] = trained.classes
        self._pipeline = trained.build_pipeline()

    def __call__(self, inputs: Photo | Iterable[Photo]) -> Any:
        single = isinstance(inputs, str | os.PathLike | np.ndarray | Image.Image)
        sources: list[Any] = [inputs] if single else list(inputs)  # type: ignore[arg-type]
        photos: list[tuple[str, Photo]] = []
        for index, source in enumerate(sources):
            is_path = isinstance(source, str | os.PathLike)
            single = single and not (is_path and Path(source).is_dir())
            photos += find_photos([source]).items() if is_path else [(str(index), source)]
        results = []
        for result in self.stream(photos):
            if isinstance(result, InputError):
                raise result
            results.append(result)
        return results[0] if single else results

    def stream(self, photos: Sequence[tuple[str, Photo]]) -> Iterator[Result | InputError]:
        """Results for named photos, a batch at a time. An unreadable photo yields its error instead."""
        for start in range(0, len(photos), self.predictor.batch_size):
            batch = []
            for name, source in photos[start : start + self.predictor.batch_size]:
                try:
                    photo = self._read(source)
                except InputError as error:
                    yield error
                else:
                    batch.append((name, resize(photo, tile_size(photo.size), "bilinear"), self.pack(photo)))
                    del photo
            outputs = self.predictor.infer([packed for *_, packed in batch]) if batch else []
            for (name, small, _), output in zip(batch, outputs, strict=True):
                yield self.predictor.result(output, name, small, self.calibration)

    def pack(self, photo: Image.Image) -> Packed:
        """Preprocess an RGB photo as in testing."""
        return self._pipeline(dict(photo=photo))

    def _read(self, source: Photo) -> Image.Image:
        if isinstance(source, str | os.PathLike):
            return read_photo(source)
        if isinstance(source, np.ndarray):
            if (
                source.dtype != np.uint8
                or source.shape[2:] not in ((), (3,), (4,))
                or source.ndim < 2
                or not source.size
            ):
                raise InputError(f"an array must be uint8 [height, width, 3], not {source.dtype} {list(source.shape)}.")
            if source.ndim == 3 and self._channel_order == "bgr":
                source = source[..., [2, 1, 0, 3][: source.shape[2]]]
            source = Image.fromarray(source)
        if not isinstance(source, Image.Image):
            raise InputError(f"a photo must be a path, an array or a PIL image, not a {type(source).__name__}.")
        if source.width * source.height > MAX_PIXELS:
            raise InputError(f"the photo is over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it.")
        return to_rgb(ImageOps.exif_transpose(source))
