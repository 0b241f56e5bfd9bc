"""Checks `calibrate`'s guarantees over random calibration/test splits of the held-out photos."""

import numpy as np
from PIL import Image
from tqdm import tqdm

from mmfood.answers import (
    Calibration,
    Evidence,
    ModelCard,
    SegmentationEstimate,
    find_photos,
    find_portions,
    fit_calibration,
    gather_evidence,
    servings_in,
)
from mmfood.apis import Inferencer, held_out_split, print_table
from projects import study

REGIONS = ("all", "food")
STRANGERS = 42


def serving_row(risk: float, pairs: list[tuple[Calibration, Evidence]], covered: float) -> list[str]:
    """`pairs` are each half's calibration with each photo of the other half."""
    sure, right, listed = [], [], []
    for fit, photo in pairs:
        sure += list(fit.servings.confidence(photo.servings.signs) >= fit.servings.threshold)
        right += list(photo.servings.is_right)
        listed += [np.mean(photo.servings.true_probs >= fit.servings.floor)] if photo.servings.true_probs.size else []
    misnamed = f"{1 - np.mean(right, where=sure):.1%}" if any(sure) else "n/a"
    return [f"{risk:.0%}", f"{covered:.1%}", f"{np.mean(sure):.1%}", misnamed, f"{np.mean(listed):.1%}"]


def overlaps(estimate: SegmentationEstimate, card: ModelCard, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The named portions' signs [P, 4], and the share [servings, P] of each annotated serving that lies in each."""
    named = [portion for portion in find_portions(estimate, card.familiarity) if not portion.is_unknown]
    indices = np.full(estimate.entropy.shape, len(named))
    for index, portion in enumerate(named):
        indices[portion.pixels] = index
    small = np.asarray(Image.fromarray(labels).resize(indices.shape[::-1], Image.Resampling.NEAREST))
    counts = [np.bincount(indices[pixels], minlength=len(named) + 1) for _, pixels in servings_in(small)]
    counts = np.reshape(counts, (-1, len(named) + 1))
    return np.reshape([portion.signs for portion in named], (-1, 4)), counts[:, :-1] / counts.sum(1, keepdims=True)


def are_called_sure(fit: Calibration, signs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Whether most of each annotated serving lies in sure ones."""
    return shares @ (fit.servings.confidence(signs) >= fit.servings.threshold) > 0.5


def main() -> None:
    parser = study.start("abstention", __doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--others", nargs="*", default=[], help="folders of photos that should be unfamiliar")
    parser.add_argument("--risks", type=float, nargs="+", default=[0.05, 0.1])
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--mc-samples", type=int, default=100)
    args = parser.parse_args()
    model = Inferencer(args.checkpoint, args.mc_samples)
    held_out = held_out_split(args.checkpoint, args.data_root, args.ann_format)

    evidence: dict[str, list[Evidence]] = {region: [] for region in REGIONS}
    annotated = []
    estimates = model.estimates(sample.photo for sample in held_out.samples)
    for sample, estimate in zip(tqdm(held_out.samples, "Held-out photos"), estimates, strict=True):
        labels = sample.truth(held_out.classes)
        annotated.append(overlaps(estimate, model.card, labels))
        for region in REGIONS:
            evidence[region].append(gather_evidence(estimate, labels, region, model.card))
    strangers = {}
    for folder in args.others:
        paths = list(find_photos([folder]).values())
        paths = paths[:: max(1, len(paths) // STRANGERS)][:STRANGERS]
        strangers[folder] = [estimate.features for estimate in model.estimates(tqdm(paths, folder))]

    rng = np.random.default_rng(0)
    halves = [np.array_split(rng.permutation(len(held_out.samples)), 2) for _ in range(args.splits)]
    rows, serving_rows = [], {}
    for region, photos in evidence.items():
        for risk in args.risks:
            fits = [fit_calibration([photos[i] for i in first], risk, region) for first, _ in halves]
            scored = [(fit, i) for fit, (_, second) in zip(fits, halves, strict=True) for i in second]
            pairs = [(fit, photos[i]) for fit, i in scored]
            outcomes = [photo.at(fit.threshold) for fit, photo in pairs]
            loss, answered = np.mean([outcome for outcome in outcomes if outcome], 0)
            rows.append([region, f"{risk:.0%}", f"{loss:.2%}", f"{answered:.1%}"])
            called_sure = np.concatenate([are_called_sure(fit, *annotated[i]) for fit, i in scored])
            serving_rows[risk] = serving_row(risk, pairs, called_sure.mean())
    print_table(["Pixels", "Risk asked for", "Mean risk", "Answered"], rows)
    print_table(
        [
            "Risk asked for",
            "Annotated servings called sure",
            "Named ones that are sure",
            "Misnamed",
            "Candidates hold the name",
        ],
        serving_rows.values(),
    )

    covered = [photo.area_errors <= fit.area_width for fit, photo in pairs if photo.area_errors.size]
    shares = {
        "A photo's foods whose area is in its 90% interval": np.mean([foods.mean() for foods in covered]),
        "The same, over all foods": np.concatenate(covered).mean(),
        "Unfamiliar: held-out photos": np.mean([fit.is_unfamiliar(photo.features) for fit, photo in pairs]),
    }
    for folder, features in strangers.items():
        flagged = [fit.is_unfamiliar(own) for fit in fits for own in features]
        shares[f"Unfamiliar: {len(features)} photos of {folder}"] = np.mean(flagged)
    print_table(["", "Share"], ([name, f"{share:.1%}"] for name, share in shares.items()))


if __name__ == "__main__":
    main()
