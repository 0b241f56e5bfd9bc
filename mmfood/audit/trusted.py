"""The photos whose annotation a person has corrected or confirmed, and what an audit learns from them."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from mmfood.audit import faults
from mmfood.audit.habits import Correction, Expected, Habits
from mmfood.audit.models import AuditModel
from mmfood.audit.split import AuditedSplit
from mmfood.data.checks import inspect_all
from mmfood.data.duplicates import copies_among, signatures_of
from mmfood.data.folders import data_folder, name_key
from mmfood.data.own import list_own
from mmfood.data.photos import resize_map, size_of
from mmfood.data.samples import Listing, Sample
from mmfood.data.splits import SPLITS, MissingSplit
from mmfood.data.tree import Tree
from mmfood.errors import InputError, abridge, raise_problems
from mmfood.files import PathLike, digest
from mmfood.runtime.estimator import Packed
from mmfood.runtime.terminal import tell, warn
from mmfood.seg.describer import Describer

_MOST_PHOTOS = 1000  # Each takes 1 MB.


class TrustedPhotos:
    """`classes` are the split's, and then any that only the corrections have."""

    def __init__(self, root: PathLike, split: AuditedSplit) -> None:
        self._split = split
        self._listing = listing = _list_corrected(data_folder(str(root)), split)
        self.samples, self.classes = listing.samples, listing.classes
        fingerprints = inspect_all(listing, self.samples, lambda sample: sample.fingerprint(self.classes))
        raise_problems(listing.problems)
        self.originals = _originals(self.samples, split.samples)
        """For each trusted photo that the split has too, by its index here, its index there."""
        if len(set(self.originals.values())) == len(split.samples):
            raise InputError(f"{root}: holds every photo of {split.listing.folder}, so none is left to rank.")
        self.key = digest(fingerprints, self.classes, [split.fingerprints[index] for index in self.originals.values()])
        tell(f"Trusting {len(self.samples)} photos of {root}. The data has {len(self.originals)}, which aren't ranked.")
        if new_foods := self.classes[len(split.classes) :]:
            tell(f"Only the trusted photos have {abridge(new_foods)}.")

    def original_mask(self, index: int) -> np.ndarray | None:
        """A trusted photo's class ids [H, W] in the split, if it is there."""
        if index not in self.originals:
            return None
        return self._split.samples[self.originals[index]].mask(self._split.classes)


class Lesson:
    """What the trusted photos teach: the masks' habits, and how much the model disputes even a right mask."""

    def __init__(self, trusted: TrustedPhotos, split: AuditedSplit, model: AuditModel) -> None:
        _, height, width = split.pack(trusted.samples[0])["inputs"].shape
        self._describer = Describer.beside(model.network, (width, height))
        self.false_alarms: list[faults.Suspects] = []
        """The model's disputes with each trusted mask."""
        annotated, predicted = [], []
        for index, sample in enumerate(tqdm(trusted.samples, "Learning from the trusted photos", unit="photo")):
            packed = split.pack(sample)
            estimate = model.estimate(packed, sample.photo, trusted.originals.get(index, 0))
            guess, size = estimate.best_class, size_of(estimate.best_class)
            meant = resize_map(sample.mask(trusted.classes), size)
            suspicion, wide = faults.find_suspects(meant, guess, estimate.confidence, estimate.probability_of(meant))
            patches = self._describe(packed, sample.photo).astype(np.float16)
            predicted.append(Correction(patches, guess, meant))
            if (original := trusted.original_mask(index)) is not None:
                drawn = resize_map(original, size)
                annotated.append(Correction(patches, drawn, meant))
                suspicion = suspicion * (drawn == meant)  # Where the model shares a habit, it raises no alarm.
            self.false_alarms.append(faults.tally_suspects(meant, guess, suspicion, wide))
        if any((photo.drawn != photo.meant).any() for photo in annotated):
            self._habits = Habits(annotated)
        else:
            # The model has learned the habits, so its prediction shows how these photos would have been drawn.
            self._habits = Habits(predicted)
            warn(
                "The data has no earlier, different masks of the trusted photos, so the model's predictions stand in "
                "for them. That finds habits less well. Next time, correct copies and leave the data as it is."
            )

    def expect(self, packed: Packed, photo: Path, labels: np.ndarray) -> Expected:
        """The corrections that a photo's class ids [H, W] would get."""
        return self._habits.expect(self._describe(packed, photo), labels)

    @torch.no_grad()
    def _describe(self, packed: Packed, photo: Path) -> np.ndarray:
        with self._describer.backbone.as_in_training([photo]):
            return self._describer(packed).cpu().numpy()


def _list_corrected(root: Path, split: AuditedSplit) -> Listing[Sample]:
    """The photos of all its splits, without those whose annotation is a prediction that nobody changed."""
    listings = []
    for name in SPLITS:
        with suppress(MissingSplit):
            listings.append(list_own(root, name, None, split.samples[0].upright, split.classes, 0, with_unknown=True))
    raise_problems(list(dict.fromkeys(problem for listing in listings for problem in listing.problems)))
    drafts = Tree(root).outputs.drafts
    by_photo = {sample.photo: sample for listing in listings for sample in listing.samples}
    samples = [sample for sample in by_photo.values() if sample.annotation.path not in drafts]
    if not samples:
        raise InputError(f"{root}: holds no corrected annotation. A prediction counts once somebody has changed it.")
    if len(samples) > _MOST_PHOTOS:
        raise InputError(f"{root}: holds {len(samples)} photos. --trusted takes up to {_MOST_PHOTOS}; ten often do.")
    return replace(listings[0], folder=root, samples=samples, problems=[])


def _originals(trusted: list[Sample], audited: list[Sample]) -> dict[int, int]:
    """Matches by the picture, since tools rename files. Among several copies, the one of the same name wins."""
    signatures = [signatures_of([sample.photo for sample in samples]) for samples in (trusted, audited)]
    originals: dict[int, int] = {}
    for index, original in copies_among(*signatures).tolist():
        if index not in originals or name_key(trusted[index].photo.stem) == name_key(audited[original].photo.stem):
            originals[index] = original
    return originals
