"""One photo under audit: the model's view of it against its annotation."""

from pathlib import Path
from typing import Any

import numpy as np

from mmfood.audit import faults, measures
from mmfood.audit.subject import Subject
from mmfood.data.classes import palette
from mmfood.data.masks import write_mask
from mmfood.data.photos import resize_map
from mmfood.report.outputs import save_image
from mmfood.report.panels import Panel, unpack_photo


class Examination:
    """`labels` [H, W] are the annotation at the size of `posterior`."""

    def __init__(self, subject: Subject, index: int, sampler: Any) -> None:
        self._name, self._classes = subject.samples[index].name, subject.classes
        packed, self._annotation = subject.load(index)
        sampled = sampler(packed["inputs"], packed["data_samples"])
        self._photo, self._mask, self.posterior = packed["inputs"], sampled.mask.cpu().numpy(), sampled.posterior
        self.labels = resize_map(self._annotation, self.posterior.entropy.shape[::-1])
        self._best = self.posterior.best_class.cpu().numpy()
        self._label_probs = self.posterior.probability_of(self.labels).cpu().numpy()
        confidence = self.posterior.confidence.cpu().numpy()
        self._suspicion, self._wide = faults.find_suspects(self.labels, self._best, confidence, self._label_probs)

    def findings(self) -> dict[str, Any]:
        entropy, information = self.posterior.entropy.cpu().numpy(), self.posterior.mutual_information.cpu().numpy()
        return dict(
            measures=measures.measure(entropy, information, self._label_probs, self.labels, len(self._classes)),
            suspects=faults.tally_suspects(self.labels, self._best, self._suspicion, self._wide),
        )

    def save_pictures(self, out: Path) -> None:
        """The panel, and a suggested mask: the annotation, with the prediction in its suspect regions."""
        colours, size = palette(len(self._classes)), self._mask.shape[::-1]
        panel = Panel(unpack_photo(self._photo), size, self._classes, colours)
        panel.add_mask("annotation", self._annotation).add_mask("prediction", self._mask)
        panel.add_heat("suspect regions", self._suspicion * np.where(self._wide, 1, 0.3), 1.0)
        save_image(out / "panels" / f"{self._name}.jpg", panel.render())
        suggested = np.where(resize_map(self._wide.view(np.uint8), size), self._mask, self._annotation)
        write_mask(out / "suggested" / f"{self._name}.png", suggested, colours)
