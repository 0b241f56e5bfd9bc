"""One photo under audit: the model's view of it against its annotation."""

import numpy as np

from mmfood.audit import faults, measures
from mmfood.audit.models import AuditModel
from mmfood.audit.split import AuditedSplit
from mmfood.audit.state import Findings
from mmfood.audit.trusted import Lesson
from mmfood.data.classes import palette
from mmfood.data.masks import mask_png
from mmfood.data.photos import jpeg_bytes, resize_map, size_of
from mmfood.report.folder import OutputFolder
from mmfood.report.panels import Panel
from mmfood.runtime.pipelines import unpack_photo

_BORDER_BRIGHTNESS = 0.3  # in the picture of suspect regions, beside a wide one's


def picture_files(photo: str) -> tuple[str, str]:
    """The panel and the suggested mask."""
    return f"panels/{photo}.jpg", f"suggested/{photo}.png"


class Examination:
    """`labels` [H, W] are the annotation at the size of `estimate`."""

    def __init__(self, split: AuditedSplit, index: int, model: AuditModel, lesson: Lesson | None) -> None:
        sample, self._class_count = split.samples[index], len(split.classes)
        packed, self._annotation = split.load(index)
        self._name, self._inputs = sample.name, packed["inputs"]
        self.estimate = model.estimate(packed, sample.photo, index)
        self.labels = resize_map(self._annotation, size_of(self.estimate.probs))
        self._label_probs = self.estimate.probability_of(self.labels)
        self._suspicion, self._wide = faults.find_suspects(
            self.labels, self.estimate.best_class, self.estimate.confidence, self._label_probs
        )
        self._expected = lesson.expect(packed, sample.photo, self.labels) if lesson else None
        if self._expected:  # A pixel must not count twice.
            self._suspicion = self._suspicion * (1 - self._expected.wrong)

    def findings(self) -> Findings:
        entropy, information = self.estimate.entropy, self.estimate.mutual_information
        expected = self._expected
        return Findings(
            measures=measures.measure(entropy, information, self._label_probs, self.labels, self._class_count),
            suspects=faults.tally_suspects(self.labels, self.estimate.best_class, self._suspicion, self._wide),
            habits=faults.tally_pairs(self.labels, expected.meant, expected.wrong) if expected else [],
        )

    def save_pictures(self, folder: OutputFolder, classes: tuple[str, ...]) -> None:
        """The panel, and a suggested mask: the annotation, with the prediction in its suspect regions."""
        colours, size, mask = palette(len(classes)), self.estimate.photo_size, self.estimate.mask()
        heat, is_changed = self._suspicion * np.where(self._wide, 1, _BORDER_BRIGHTNESS), self._wide
        if self._expected:
            is_habit = self._expected.wrong > 0.5
            mask = np.where(resize_map(is_habit.view(np.uint8), size), resize_map(self._expected.meant, size), mask)
            heat, is_changed = heat + self._expected.wrong, is_changed | is_habit
        panel = Panel(unpack_photo(self._inputs), size, classes, colours)
        panel.add_mask("annotation", self._annotation).add_mask("prediction", mask).add_heat("suspect regions", heat, 1)
        suggested = np.where(resize_map(is_changed.view(np.uint8), size), mask, self._annotation)
        panel_file, mask_file = picture_files(self._name)
        folder.write(panel_file, jpeg_bytes(panel.render()))
        folder.write(mask_file, mask_png(suggested, colours))
