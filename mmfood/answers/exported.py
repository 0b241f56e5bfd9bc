"""Runs an exported file in ONNX Runtime."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from mmfood.answers.estimate import ClassificationEstimate, Estimate, SegmentationEstimate
from mmfood.answers.framing import Framing
from mmfood.answers.settings import SamplingOptions
from mmfood.answers.stored_card import card_in
from mmfood.data.photos import Size
from mmfood.errors import InputError
from mmfood.files import PathLike

SUFFIX = ".onnx"
INPUT_NAME = "photo"
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_ONLY_FATAL = 4  # Every other error is raised, too.


def is_exported(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == SUFFIX and not Path(source).is_dir()


class ExportedEstimator:
    """The `Estimator` of a file from `mmfood export`. It runs on as many threads as OMP_NUM_THREADS says, or on all."""

    def __init__(self, path: PathLike, options: SamplingOptions | None = None, device: object = None) -> None:
        self.name = str(path)
        self._session = _open_session(Path(path), device)
        self._output_names = [output.name for output in self._session.get_outputs()]
        self.has_masks = "best_class" in self._output_names
        self.card = card_in(self._session.get_modelmeta().custom_metadata_map, path)
        self._framing = Framing.of(self.card.preprocessing, path)
        if self.card.sampling.changed(**options or {}) != self.card.sampling:
            raise InputError(
                f"{path}: an exported file has its sampling built in. Leave out the sampling options, such as "
                "--mc-samples and --seed, or use the checkpoint."
            )

    def __call__(self, photos: Iterable[Image.Image]) -> Iterator[Estimate]:
        for photo in photos:
            yield self.estimate(self._framing(photo), photo.size)

    def estimate(self, pixels: np.ndarray, photo_size: Size) -> Estimate:
        """From the network's input [H, W, 3] in RGB."""
        arrays = self._session.run(None, {INPUT_NAME: np.ascontiguousarray(pixels)})
        outputs = dict(zip(self._output_names, arrays, strict=True))
        if not self.has_masks:
            return ClassificationEstimate.of(outputs)
        information = outputs.pop("mutual_information", None)
        return SegmentationEstimate(
            outputs.pop("probs"), mutual_information=information, photo_size=photo_size, **outputs
        )


def _open_session(path: Path, device: object) -> onnxruntime.InferenceSession:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdigit() else 0
    # Threads that spin after a pass would take the cores from `finish`, and from other workers.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = _providers(device)
    try:
        return onnxruntime.InferenceSession(path, options, providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        cause = str(error).splitlines()[0].rpartition("failed:")[2].strip()
        raise InputError(f"{path}: is truncated, damaged or no ONNX model ({cause}). Export it again.") from None


def _providers(device: object) -> list[str | tuple[str, dict[str, str]]]:
    has_gpu = _CUDA in onnxruntime.get_available_providers()
    kind, _, index = str(device or ("cuda" if has_gpu else "cpu")).partition(":")
    if kind == "cpu":
        return [_CPU]
    if kind == "cuda" and has_gpu:
        return [(_CUDA, dict(device_id=index or "0")), _CPU]
    raise InputError(
        f"device={device!r} can't be used: an exported file runs on 'cpu', or with onnxruntime-gpu on 'cuda'."
    )
