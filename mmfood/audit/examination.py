"""One photo under audit: the model's view of it against its annotation."""

import numpy as np

from mmfood.audit import faults, measures
from mmfood.audit.split import AuditedSplit
from mmfood.audit.state import Findings
from mmfood.data.classes import palette
from mmfood.data.masks import mask_png
from mmfood.data.photos import jpeg_bytes, resize_map, size_of
from mmfood.report.folder import OutputFolder
from mmfood.report.panels import Panel
from mmfood.runtime.pipelines import unpack_photo
from mmfood.seg import MCSampler
from mmfood.seg.frozen import caching_features

_BORDER_BRIGHTNESS = 0.3  # in the picture of suspect regions, beside a wide one's


def picture_files(photo: str) -> tuple[str, str]:
    """The panel and the suggested mask."""
    return f"panels/{photo}.jpg", f"suggested/{photo}.png"


class Examination:
    """`labels` [H, W] are the annotation at the size of `estimate`."""

    def __init__(self, split: AuditedSplit, index: int, sampler: MCSampler) -> None:
        self._name, self._classes = split.samples[index].name, split.classes
        packed, self._annotation = split.load(index)
        self._inputs = packed["inputs"]
        with caching_features([split.samples[index].photo]):
            (self.estimate,) = sampler.estimate([packed])
        self.labels = resize_map(self._annotation, size_of(self.estimate.probs))
        self._label_probs = self.estimate.probability_of(self.labels)
        self._suspicion, self._wide = faults.find_suspects(
            self.labels, self.estimate.best_class, self.estimate.confidence, self._label_probs
        )

    def findings(self) -> Findings:
        entropy, information = self.estimate.entropy, self.estimate.mutual_information
        return Findings(
            measures=measures.measure(entropy, information, self._label_probs, self.labels, len(self._classes)),
            suspects=faults.tally_suspects(self.labels, self.estimate.best_class, self._suspicion, self._wide),
        )

    def save_pictures(self, folder: OutputFolder) -> None:
        """The panel, and a suggested mask: the annotation, with the prediction in its suspect regions."""
        colours, size, mask = palette(len(self._classes)), self.estimate.photo_size, self.estimate.mask()
        panel = Panel(unpack_photo(self._inputs), size, self._classes, colours)
        panel.add_mask("annotation", self._annotation).add_mask("prediction", mask)
        panel.add_heat("suspect regions", self._suspicion * np.where(self._wide, 1, _BORDER_BRIGHTNESS), 1.0)
        suggested = np.where(resize_map(self._wide.view(np.uint8), size), mask, self._annotation)
        panel_file, mask_file = picture_files(self._name)
        folder.write(panel_file, jpeg_bytes(panel.render()))
        folder.write(mask_file, mask_png(suggested, colours))
