"""Predicts from a checkpoint or an exported file alone, for a segmenter or a classifier."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, overload

import numpy as np
from PIL import Image

from mmfood.answers.calibration import Calibration
from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import Estimate
from mmfood.answers.estimator import Estimator
from mmfood.answers.exported import ExportedEstimator, is_exported
from mmfood.answers.finish import finish
from mmfood.answers.inputs import Photo, check_channel_order, find_photos, is_photo, opened
from mmfood.answers.results import Classification, Segmentation
from mmfood.answers.settings import SamplingOptions
from mmfood.data.photos import as_shown, orientation
from mmfood.errors import InputError, require_full_install
from mmfood.files import PathLike
from mmfood.report.panels import small_copy

Answer = Segmentation | Classification


@dataclass(frozen=True)
class _Waiting:
    """What `finish` needs of a photo that the estimator has taken."""

    name: str
    small: Image.Image
    card: ModelCard


class Inferencer:
    """Call it on a photo for one result, or on a folder or a list for a list. Threads may share it.

    Args:
        checkpoint: A file from `train`, `calibrate` or `export`, or a work directory. A list of checkpoints is an
            ensemble. An exported file takes no sampling options.
        mc_samples: 0 is one pass with dropout off. By default 100, or what the calibration used.
        seed: By default 0, or what the calibration used.
        device: Such as 'cpu' or 'cuda:1'. By default a GPU, if there is one.
        channel_order: That of arrays: 'rgb', or 'bgr' as OpenCV has it. It can be given with each call instead.
        probabilities: Whether a segmentation keeps the probability of each class at each pixel.
        stratified, layers, precision: As in `Sampling`.
        chunk_size: How many of a segmenter's passes run as one batch. By default, what suits the device.
    """

    def __init__(
        self,
        checkpoint: PathLike | Sequence[PathLike],
        mc_samples: int | None = None,
        seed: int | None = None,
        device: object = None,
        channel_order: str | None = None,
        *,
        probabilities: bool = False,
        stratified: bool | None = None,
        layers: Sequence[str] | None = None,
        precision: str | None = None,
        chunk_size: int | None = None,
    ) -> None:
        self._channel_order = check_channel_order(channel_order)
        self._probabilities = probabilities
        options = SamplingOptions(
            mc_samples=mc_samples, seed=seed, stratified=stratified, layers=layers, precision=precision
        )
        self.estimator = _open(checkpoint, options, device, chunk_size)

    @property
    def card(self) -> ModelCard:
        return self.estimator.card

    @property
    def classes(self) -> list[str]:
        return list(self.card.classes)

    @property
    def calibration(self) -> Calibration | None:
        """None also where the options differ from the calibration's, since its guarantees don't hold then."""
        return self.card.calibration

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, inputs: PathLike, channel_order: str | None = None, probabilities: bool | None = None
    ) -> Answer | list[Answer]: ...

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self,
        inputs: bytes | bytearray | memoryview | IO[bytes] | np.ndarray | Image.Image,
        channel_order: str | None = None,
        probabilities: bool | None = None,
    ) -> Answer: ...

    @overload
    def __call__(
        self, inputs: Iterable[Photo], channel_order: str | None = None, probabilities: bool | None = None
    ) -> list[Answer]: ...

    def __call__(
        self, inputs: Photo | Iterable[Photo], channel_order: str | None = None, probabilities: bool | None = None
    ) -> Answer | list[Answer]:
        """`channel_order` and `probabilities` stand in for the constructor's, for this call."""
        is_list = isinstance(inputs, Iterable) and not is_photo(inputs)
        sources: list[Photo] = list(inputs) if is_list else [inputs]  # type: ignore[arg-type, list-item]
        results = []
        for result in self.stream(_named(sources), channel_order, probabilities):
            if isinstance(result, InputError):
                raise result
            results.append(result)
        is_folder = isinstance(inputs, str | os.PathLike) and Path(inputs).is_dir()
        return results if is_list or is_folder else results[0]

    def stream(
        self, photos: Iterable[tuple[str, Photo]], channel_order: str | None = None, probabilities: bool | None = None
    ) -> Iterator[Answer | InputError]:
        """A result for each named photo, in order. An unreadable photo yields its error instead."""
        channel_order = check_channel_order(channel_order) or self._channel_order
        keep_probabilities = self._probabilities if probabilities is None else probabilities
        queue: deque[_Waiting | InputError] = deque()

        def readable() -> Iterator[Image.Image]:
            for name, source in photos:
                try:
                    photo, card = self._read(source, channel_order)
                except InputError as error:
                    queue.append(error)
                else:
                    queue.append(_Waiting(name, small_copy(photo), card))
                    yield photo

        for estimate in self.estimator(readable()):
            while isinstance(waiting := queue.popleft(), InputError):
                yield waiting
            yield finish(estimate, waiting.card, waiting.small, waiting.name, keep_probabilities)
        yield from (error for error in queue if isinstance(error, InputError))

    def estimates(self, photos: Iterable[Photo], channel_order: str | None = None) -> Iterator[Estimate]:
        """The model's own numbers for each photo, before any calibration."""
        channel_order = check_channel_order(channel_order) or self._channel_order
        return self.estimator(self._read(source, channel_order)[0] for source in photos)

    def _read(self, source: Photo, channel_order: str | None) -> tuple[Image.Image, ModelCard]:
        """The photo as a viewer shows it, and the card that holds for it."""
        with opened(source, channel_order) as stored:
            photo = as_shown(stored)
            is_turned = orientation(stored) != 1
        # A calibration that was fitted on unturned pixels promises nothing about a turned photo.
        if is_turned and self.calibration and not self.calibration.preprocessing.upright:
            return photo, replace(self.card, calibration=None)
        return photo, self.card


def _open(
    source: PathLike | Sequence[PathLike], options: SamplingOptions, device: object, chunk_size: int | None
) -> Estimator:
    if isinstance(source, str | os.PathLike) and is_exported(source):
        return ExportedEstimator(source, options, device)
    require_full_install(f"{source}: a checkpoint")
    from mmfood.apis.opening import open_estimator  # Only a checkpoint needs torch.

    return open_estimator(source, options, device, chunk_size)


def _named(sources: Sequence[Photo]) -> Iterator[tuple[str, Photo]]:
    for index, source in enumerate(sources):
        if isinstance(source, str | os.PathLike):
            yield from find_photos([source]).items()
        else:
            yield str(index), source
