"""Classifies each test photo, and writes the table of predictions."""

from collections.abc import Sequence

from mmpretrain.registry import LOOPS

from mmfood.cls.estimates import set_prediction
from mmfood.cls.estimator import ClassifierEstimator
from mmfood.files import csv_text
from mmfood.report import classification
from mmfood.report.metrics import Metrics
from mmfood.runtime.components import bare_model
from mmfood.runtime.estimator import Packed
from mmfood.runtime.record import make_card
from mmfood.runtime.test_loop import EstimatorTestLoop


@LOOPS.register_module()
class ClassifierTestLoop(EstimatorTestLoop[ClassifierEstimator]):
    def make_estimator(self) -> ClassifierEstimator:
        card = make_card(self.dataloader.dataset.metainfo, [], {})
        return ClassifierEstimator([bare_model(self.runner).eval()], card)

    def add_predictions(self, batch: Sequence[Packed]) -> None:
        for packed, estimate in zip(batch, self.estimator.estimate(batch), strict=True):
            set_prediction(packed["data_samples"], estimate)

    def write_report(self, per_photo: Sequence[Metrics]) -> None:
        if per_photo:  # A config that names this loop may lack our metric.
            self.folder.write("predictions.csv", csv_text([name for name in per_photo[0] if name != "path"], per_photo))
            classification.write_report(self.folder, self.metrics, per_photo)
