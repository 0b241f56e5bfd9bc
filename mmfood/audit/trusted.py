"""The photos whose annotation a person has corrected or confirmed, and what an audit learns from them."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from mmengine.dist import is_main_process
from tqdm import trange

from mmfood.audit import faults
from mmfood.audit.habits import Correction, Expected, Habits
from mmfood.audit.models import AuditModel
from mmfood.audit.split import AuditedSplit
from mmfood.data.checks import inspect_all
from mmfood.data.duplicates import copies_among, signatures_of
from mmfood.data.folders import data_folder, name_key
from mmfood.data.own import formats_in, list_own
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
        listing = _list_corrected(data_folder(str(root), "--trusted"), split)
        self.samples, self.classes = listing.samples, listing.classes
        fingerprints = inspect_all(listing, self.samples, lambda sample: sample.fingerprint(self.classes))
        raise_problems(listing.problems)
        self.originals = _originals(self.samples, split.samples)
        """For each trusted photo that the split has too, by its index here, its index there."""
        if len(set(self.originals.values())) == len(split.samples):
            raise InputError(f"{root}: holds every photo of {split.listing.folder}, so none is left to rank.")
        self.key = digest(fingerprints, self.classes, [split.fingerprints[index] for index in self.originals.values()])
        tell(f"Trusting the {len(self.samples)} photos in {root}. The ranking leaves them out.")
        if new_foods := self.classes[len(split.classes) :]:
            tell(f"Only the trusted photos have {abridge(new_foods)}.")
        for note in listing.notes:
            warn(note)


class Lesson:
    """What the trusted photos teach: the masks' habits, and how much the model disputes even a right mask.

    Creating it fetches the backbone, so that a failure comes before any training. Call `learn` once the model is ready.
    """

    def __init__(self, trusted: TrustedPhotos, split: AuditedSplit, model: AuditModel) -> None:
        self.trusted, self._split, self._model = trusted, split, model
        _, height, width = split.pack(split.samples[0])["inputs"].shape
        self._describer = Describer.beside(model.network, (width, height))
        self.false_alarms: list[faults.Suspects] = []
        """The model's disputes with each trusted mask."""

    def learn(self) -> None:
        indices = trange(len(self.trusted.samples), desc="Learning", unit="photo", disable=not is_main_process())
        predicted, annotated = zip(*map(self._compare, indices), strict=True)
        corrections = [photo for photo in annotated if photo]
        if not any(photo.changed.any() for photo in corrections):
            # The model has learned the habits, so its prediction shows how these photos would have been drawn.
            corrections = list(predicted)
            warn(
                "No trusted mask differs from one in the data, so the audit learns from where they differ from the "
                "model's predictions. It finds habits better if you correct copies, and leave the data as it is."
            )
        elif strangers := len(annotated) - len(corrections):
            warn(f"{strangers} trusted photos are not in the data, so they show nothing of its habits.")
        self._habits = Habits(corrections)

    def expect(self, packed: Packed, photo: Path, labels: np.ndarray) -> Expected:
        """The corrections that a photo's class ids [H, W] would get."""
        return self._habits.expect(self._describe(packed, photo), labels)

    def _compare(self, index: int) -> tuple[Correction, Correction | None]:
        """A trusted mask against the prediction, and against any mask in the data. All as a viewer shows the photo."""
        sample, original = self.trusted.samples[index], self.trusted.originals.get(index)
        packed = self._split.pack(replace(sample, upright=True))
        estimate = self._model.estimate(packed, sample.photo, original or 0)
        guess, size = estimate.best_class, size_of(estimate.best_class)
        meant = resize_map(sample.truth(self.trusted.classes), size)
        patches = self._describe(packed, sample.photo).astype(np.float16)

        suspicion, wide = faults.find_suspects(meant, guess, estimate.confidence, estimate.probability_of(meant))
        suspicion *= meant < len(self._split.classes)  # The model can't name a food that the data lacks.
        annotated = None
        if original is not None:
            drawn = resize_map(self._split.samples[original].truth(self._split.classes), size)
            annotated = Correction(patches, drawn, meant)
            suspicion *= drawn == meant  # On a corrected pixel, the model may merely repeat the habit.
        self.false_alarms.append(faults.tally_suspects(meant, guess, suspicion, wide))
        return Correction(patches, guess, meant), annotated

    @torch.no_grad()
    def _describe(self, packed: Packed, photo: Path) -> np.ndarray:
        with self._describer.backbone.as_in_training([photo]):
            return self._describer(packed).cpu().numpy()


def _list_corrected(root: Path, split: AuditedSplit) -> Listing[Sample]:
    """The photos of all its splits, without those whose annotation is a prediction that nobody changed."""
    found, outputs = formats_in(root), Tree(root).outputs
    ann_format = split.options.get("ann_format") if split.options.get("ann_format") in found else None
    upright, listings = split.options.get("upright", True), []
    for name in SPLITS:
        with suppress(MissingSplit):
            listings.append(list_own(root, name, ann_format, upright, split.classes, hold_out=0, with_unknown=True))
    raise_problems(list(dict.fromkeys(problem for listing in listings for problem in listing.problems)))
    by_photo = {sample.photo: sample for listing in listings for sample in listing.samples}
    samples = [sample for sample in by_photo.values() if sample.annotation.path not in outputs.drafts]
    if not samples:
        raise InputError(f"{root}: holds no corrected annotation. A prediction counts once somebody has changed it.")
    if len(samples) > _MOST_PHOTOS:
        raise InputError(f"{root}: holds {len(samples)} photos. The limit is {_MOST_PHOTOS}, and ten are often enough.")
    audited = {sample.annotation.path.resolve() for sample in split.samples}
    for path, photos in Counter(sample.annotation.path for sample in samples).items():
        if path.resolve() in audited:
            raise InputError(f"{path}: is part of the data under audit. Keep the trusted photos outside its folder.")
        if photos > 1 and path in outputs.corrected:
            raise InputError(
                f"{path}: holds mmfood's predictions for {photos} photos, and doesn't say which were corrected. Export "
                "only the corrected ones from your tool."
            )
    return replace(listings[0], folder=root, samples=samples, problems=[])


def _originals(trusted: list[Sample], audited: list[Sample]) -> dict[int, int]:
    """Matches by the picture, since tools rename files. Among several copies, the one of the same name wins."""
    signatures = [signatures_of([sample.photo for sample in samples]) for samples in (trusted, audited)]
    originals: dict[int, int] = {}
    for index, original in copies_among(*signatures).tolist():
        if index not in originals or name_key(trusted[index].photo.stem) == name_key(audited[original].photo.stem):
            originals[index] = original
    return originals
