"""Picks one split from a dataset's photos, and holds some out where the dataset names none for that."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mmfood.data.duplicates import copy_groups, signatures_of
from mmfood.data.folders import name_key, stem_below
from mmfood.data.samples import HoldOut, LabelledPhoto, Listing
from mmfood.errors import InputError, abridge
from mmfood.files import digest

SPLITS = ("train", "val", "test")
HELD_OUT_SHARE = 0.2
FEWEST_TO_HOLD_OUT = 30
"""With fewer photos, all are needed for training, and a score on the rest would say nothing."""

# Roboflow gives each augmented version of a photo this ending.
_VERSION_ENDING = re.compile(r"\.rf\.[0-9a-f]{32}$")


class MissingSplit(InputError):
    """The dataset has no such split."""


def pick_split[AnySample: LabelledPhoto](
    listings: Mapping[str, Listing[AnySample]], split: str, hold_out: float | HoldOut | None, root: Path, title: str
) -> Listing[AnySample]:
    """One of the splits that a dataset names, or a side of its train split. Without a test split, val stands in.

    Args:
        hold_out: The share of train to hold out if there is nothing else, or how an earlier run did that.
        title: The dataset's format, for the summary.
    """
    if split not in SPLITS:
        raise InputError(f"split={split!r} is unknown. Choose from {', '.join(SPLITS)}.")
    listings = dict(listings)
    if list(listings) == ["train"]:
        listings = _divided(listings["train"], HELD_OUT_SHARE if hold_out is None else hold_out, root)
    chosen = listings.get(split) or (listings.get("val") if split == "test" else None)
    if chosen is None:
        hint = f" It needs {FEWEST_TO_HOLD_OUT} photos to hold some out." if list(listings) == ["train"] else ""
        raise MissingSplit(f"{root}: has no {split} split, only {' and '.join(listings) or 'other files'}.{hint}")
    counts = ", ".join(f"{len(listing.samples)} {name}" for name, listing in listings.items())
    if list(listings) == ["train"]:
        counts = f"{len(chosen.samples)} photos"
    held = f" ({chosen.hold_out['share']:.0%} held out by name, as the data names none)" if chosen.hold_out else ""
    chosen.summary = f"Read {title}: {counts}{held}; {len(chosen.classes)} classes ({abridge(chosen.classes)})."
    return chosen


def _divided[AnySample: LabelledPhoto](
    whole: Listing[AnySample], hold_out: float | HoldOut, root: Path
) -> dict[str, Listing[AnySample]]:
    share = hold_out["share"] if isinstance(hold_out, Mapping) else hold_out
    if not isinstance(share, int | float) or not 0 <= share < 1:
        raise InputError(f"hold_out={share!r} must be a share from 0 to below 1: 20% is 0.2.")
    if isinstance(hold_out, Mapping):
        rule = hold_out
    elif share and len(whole.samples) >= FEWEST_TO_HOLD_OUT:
        rule = HoldOut(share=share, crossed=_crossing_copies(whole.samples, share, root))
    else:
        return dict(train=whole)
    crossed = set(rule["crossed"])
    sides: dict[bool, list[AnySample]] = {False: [], True: []}
    for sample in whole.samples:
        sides[_is_drawn(sample, share, root) != (sample.name in crossed)].append(sample)
    if not sides[True] or not sides[False]:
        return dict(train=whole)
    names = [sample.name for sample in whole.samples]
    return {
        split: replace(
            whole, samples=samples, hold_out=rule, all_names=names, problems=[*whole.problems], notes=[*whole.notes]
        )
        for split, samples in (("train", sides[False]), ("val", sides[True]))
    }


def _is_drawn(sample: LabelledPhoto, share: float, root: Path) -> bool:
    """By the hash of the photo's path alone, so that no other photo can change it."""
    photo = sample.photo
    name = stem_below(photo, root if photo.is_relative_to(root) else photo.parent)
    return int(digest(name_key(_VERSION_ENDING.sub("", name)))[:8], 16) < share * 16**8


def _crossing_copies(samples: Sequence[LabelledPhoto], share: float, root: Path) -> list[str]:
    """The photos that leave their own side to join a copy that was there before, which thus never has to move."""
    groups = defaultdict(list)
    for sample, group in zip(samples, copy_groups(signatures_of([sample.photo for sample in samples])), strict=True):
        groups[group].append(sample)
    crossed = []
    for copies in (group for group in groups.values() if len(group) > 1):
        # An archive or a camera gives a file an old modification time. Its ctime says when it came here.
        oldest = min(copies, key=lambda sample: (sample.photo.stat().st_ctime_ns, sample.name))
        crossed += [
            sample.name for sample in copies if _is_drawn(sample, share, root) != _is_drawn(oldest, share, root)
        ]
    return sorted(crossed)
