"""Learns from a few corrected masks which mistakes the drawn ones make by habit, and finds them in other photos.

A model that trains on the drawn masks learns such a habit too, and so never disputes it. Here each drawn label
gets a kernel ridge regression instead. It estimates what share of a patch the corrections would give to another
class, from the patch's look and from how near it lies to the label's outline.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from mmfood.audit.faults import tally_pairs
from mmfood.data.classes import IGNORE
from mmfood.data.photos import size_of

_PATCHES_A_LABEL = 1000  # The regression's cost grows with the cube of this.
_LOOK_WIDTH = 0.5  # The kernel falls to 1/e at this cosine distance.
_NEIGHBOURHOODS = (1, 3, 5)  # in patches
_RIDGE = 0.3
# A regression shrinks its estimates. Up to the first of these a label counts as right, and from the second as wrong.
_SURELY_RIGHT, _SURELY_WRONG = 0.15, 0.65


class Correction(NamedTuple):
    """One photo, before and after."""

    patches: np.ndarray
    """[h, w, channels], its patches' descriptions."""
    drawn: np.ndarray
    """Class ids [H, W]."""
    meant: np.ndarray
    """Class ids [H, W]."""

    @property
    def changed(self) -> np.ndarray:
        """[H, W], without the pixels that either mask ignores."""
        return np.asarray((self.drawn != self.meant) & (self.drawn != IGNORE) & (self.meant != IGNORE))


class Expected(NamedTuple):
    """The corrections that a photo would get."""

    wrong: np.ndarray
    """[H, W], from 0 to 1: how surely each pixel's label would change."""
    meant: np.ndarray
    """[H, W], the class that it would change to."""


class _Patches(NamedTuple):
    """Some patches that hold one label."""

    looks: np.ndarray
    """[N, channels], of length 1."""
    coverage: np.ndarray
    """[N, neighbourhoods], the label's share of each. The first is the patch itself."""


class Habits:
    """A label that no correction changes has no habit, and is never disputed."""

    def __init__(self, corrections: Sequence[Correction]) -> None:
        self._mean_look = np.mean([photo.patches.mean((0, 1), dtype=np.float32) for photo in corrections], axis=0)
        self._meant: dict[int, list[int]] = {}
        changes = [tally_pairs(photo.drawn, photo.meant, photo.changed) for photo in corrections]
        for drawn, meant in sorted({(drawn, meant) for tally in changes for drawn, meant, _ in tally}):
            self._meant.setdefault(drawn, []).append(meant)
        self._fitted = {label: self._fit(label, corrections) for label in self._meant}

    def expect(self, patches: np.ndarray, labels: np.ndarray) -> Expected:
        """For a photo's patch descriptions [h, w, channels] and its class ids [H, W]."""
        wrong, meant = np.zeros(labels.shape, np.float32), labels.copy()
        for label, (examples, weights) in self._fitted.items():
            region = labels == label
            if not region.any():
                continue
            share = _share_of_patches(region, patches)
            changes = np.zeros((*share.shape, weights.shape[1]), np.float32)
            changes[share > 0] = _kernel(self._describe(patches, share), examples) @ weights
            changed = ((changes.sum(-1) - _SURELY_RIGHT) / (_SURELY_WRONG - _SURELY_RIGHT)).clip(0, 1)
            # Weighted by the share, so that a patch without the label has no say.
            enlarged_share = _enlarged(share, labels)[region]
            wrong[region] = _enlarged(changed * share, labels)[region] / enlarged_share.clip(min=1e-6)
            likeliest = np.array(self._meant[label], np.uint8)[changes.argmax(-1)]
            meant[region] = _enlarged(likeliest, labels, cv2.INTER_NEAREST_EXACT)[region]
        return Expected(wrong, meant)

    def _fit(self, label: int, corrections: Sequence[Correction]) -> tuple[_Patches, np.ndarray]:
        """Example patches, and their weights [N, classes] for each class that the label was changed to."""
        regions = [(photo, (photo.drawn == label) & (photo.meant != IGNORE)) for photo in corrections]
        shares = [_share_of_patches(region, photo.patches) for photo, region in regions]
        kept_share = _PATCHES_A_LABEL / sum(map(np.count_nonzero, shares))
        rng, parts = np.random.default_rng(0), []
        for number, ((photo, region), share) in enumerate(zip(regions, shares, strict=True)):
            changes = [
                _share_of_patches(region & (photo.meant == meant), photo.patches) for meant in self._meant[label]
            ]
            targets = np.stack(changes, -1)[share > 0] / share[share > 0, None]
            kept = rng.random(len(targets)) < kept_share
            looks, coverage = self._describe(photo.patches, share)
            parts.append((looks[kept], coverage[kept], targets[kept], np.full(kept.sum(), number)))
        looks, coverage, targets, photos = map(np.concatenate, zip(*parts, strict=True))
        examples = _Patches(looks, coverage)
        ridge = np.diag(_RIDGE / coverage[:, 0])  # A patch with little of the label says little about it.
        # A mistake may be a slip in one photo, and no habit. That is the likelier, the fewer photos have the label.
        slips = np.equal.outer(photos, photos) / len(np.unique(photos))
        return examples, solve(_kernel(examples, examples) + ridge + slips, targets, assume_a="pos")

    def _describe(self, patches: np.ndarray, share: np.ndarray) -> _Patches:
        """The patches that have some of a label, whose `share` [h, w] is given."""
        looks = patches[share > 0] - self._mean_look
        looks /= np.linalg.norm(looks, axis=1, keepdims=True).clip(min=1e-6)
        around = [cv2.blur(share, (side, side), borderType=cv2.BORDER_REPLICATE) for side in _NEIGHBOURHOODS]
        return _Patches(looks, np.stack(around, -1)[share > 0])


def _kernel(first: _Patches, second: _Patches) -> np.ndarray:
    look_distances = 1 - first.looks @ second.looks.T
    place_distances = cdist(first.coverage, second.coverage, "sqeuclidean")
    return np.asarray(np.exp(-look_distances / _LOOK_WIDTH - place_distances / 2))


def _share_of_patches(region: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """[h, w], from a boolean region [H, W]."""
    return cv2.resize(region.astype(np.float32), size_of(patches), interpolation=cv2.INTER_AREA)


def _enlarged(values: np.ndarray, labels: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.resize(values, size_of(labels), interpolation=interpolation)
