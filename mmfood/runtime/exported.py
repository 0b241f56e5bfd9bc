"""An exported file as `test` and `calibrate` see it: with the record of its checkpoint, and taking packed photos."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from mmfood.answers.calibration import Calibration
from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import Estimate
from mmfood.answers.exported import ExportedEstimator
from mmfood.answers.stored_card import CARD_KEY, card_in, card_text
from mmfood.errors import InputError
from mmfood.runtime.estimator import Packed, TorchEstimator
from mmfood.runtime.pipelines import unpack_photo
from mmfood.runtime.record import Record, Training, excluded_digests

if TYPE_CHECKING:  # onnx is slow to import, and a checkpoint doesn't need it.
    import onnx

_RECORD_KEY = "mmfood_record"
_KEPT = ("format_version", "scope", "model", "pipeline", "dataset", "metainfo", "testing")
# These options of datasets and metrics name the user's folders and photos.
_PRIVATE = {"data_root", "data_prefix", "ann_file", "exclude", "only", "hold_out", "output_dir", "custom_hooks"}


def with_metadata(graph: onnx.ModelProto, card: ModelCard, record: Record) -> bytes:
    """The file's content. Of the record, it keeps what `test` and `calibrate` need to read labelled photos."""
    training = record.get("training", Training())
    excluded = Training(excluded_digests=sorted(excluded_digests(training)))
    kept = _without_private({key: value for key, value in record.items() if key in _KEPT} | dict(training=excluded))
    del graph.metadata_props[:]
    graph.metadata_props.add(key=CARD_KEY, value=card_text(card))
    graph.metadata_props.add(key=_RECORD_KEY, value=json.dumps(kept))
    return bytes(graph.SerializeToString())


def _without_private(config: object) -> object:
    if isinstance(config, dict):
        return {key: _without_private(value) for key, value in config.items() if key not in _PRIVATE}
    return list(map(_without_private, config)) if isinstance(config, list | tuple) else config


class ExportedFile:
    def __init__(self, path: Path) -> None:
        import onnx
        from google.protobuf.message import DecodeError

        try:
            self.graph = onnx.load_model_from_string(path.read_bytes())
        except DecodeError:
            raise InputError(f"{path}: is truncated, damaged or no ONNX model. Export it again.") from None
        metadata = {entry.key: entry.value for entry in self.graph.metadata_props}
        self.card = card_in(metadata, path)
        self.record: Record = json.loads(metadata.get(_RECORD_KEY, "{}"))
        if (signatures := self.card.trained_on.signatures) is not None:
            self.record.setdefault("training", Training())["signatures"] = torch.from_numpy(signatures)

    def calibrated(self, calibration: Calibration) -> bytes:
        return with_metadata(self.graph, replace(self.card, calibration=calibration), self.record)


class PackedExportEstimator(TorchEstimator[Estimate]):
    """For a test loop, whose loader has already resized the photos."""

    def __init__(self, exported: ExportedEstimator) -> None:
        super().__init__(exported.card)
        self._exported, self.has_masks = exported, exported.has_masks

    def estimate(self, batch: Sequence[Packed]) -> list[Estimate]:
        return [self.sample(packed)[0] for packed in batch]

    def sample(self, packed: Packed, with_dropout_off: bool = False) -> tuple[Estimate, None]:
        """As the sampler's. The file has no pass with dropout off."""
        pixels = np.asarray(unpack_photo(packed["inputs"]))
        height, width = packed["data_samples"].get("ori_shape", pixels.shape)[:2]
        return self._exported.estimate(pixels, (width, height)), None
