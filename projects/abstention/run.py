"""Checks `calibrate`'s guarantees over random calibration/test splits of the held-out photos."""

from typing import Any

import numpy as np
from tqdm import tqdm

from mmfood.apis import Inferencer
from mmfood.apis.calibrating import held_out_split
from mmfood.apis.checkpoints import Trained
from mmfood.apis.inferencer import find_photos
from mmfood.data.photos import read_photo
from mmfood.uncertainty.calibration import fit_calibration
from mmfood.uncertainty.conformal import CONFIDENCE_THRESHOLDS
from projects import study

REGIONS = ("all", "food")
STRANGERS = 42


def main() -> None:
    parser = study.start("abstention", __doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--others", nargs="*", default=[], help="folders of photos that should be unfamiliar")
    parser.add_argument("--risks", type=float, nargs="+", default=[0.05, 0.1])
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--mc-samples", type=int, default=100)
    args = parser.parse_args()
    trained = Trained.open(args.checkpoint)
    model, samples = (
        Inferencer(trained, args.mc_samples),
        held_out_split(trained, args.data_root, args.ann_format).samples,
    )

    def sampled(photo: Any) -> Any:
        return model.predictor.infer([model.pack(photo)])[0]

    evidence: dict[str, list[Any]] = {region: [] for region in REGIONS}
    for sample in tqdm(samples, "Held-out photos"):
        output = sampled(read_photo(sample.photo, sample.upright))
        for region in REGIONS:
            evidence[region].append(model.predictor.evidence(output, sample, region))
    strangers = {}
    for folder in args.others:
        paths = list(find_photos([folder]).values())
        paths = paths[:: max(1, len(paths) // STRANGERS)][:STRANGERS]
        strangers[folder] = [sampled(read_photo(path)).embedding.cpu().numpy() for path in tqdm(paths, folder)]

    rng = np.random.default_rng(0)
    halves = [np.array_split(rng.permutation(len(samples)), 2) for _ in range(args.splits)]
    rows = []
    for region, photos in evidence.items():
        for risk in args.risks:
            fits = [fit_calibration([photos[i] for i in first], risk, region, 0.9, {}) for first, _ in halves]
            pairs = [(fit, photos[i]) for fit, (_, second) in zip(fits, halves, strict=True) for i in second]
            at = [(np.searchsorted(CONFIDENCE_THRESHOLDS, np.float32(fit.threshold)), photo) for fit, photo in pairs]
            loss, answered = np.nanmean([(photo.loss[index], photo.answered[index]) for index, photo in at], 0)
            rows.append([region, f"{risk:.0%}", f"{loss:.2%}", f"{answered:.1%}"])
    study.print_table(["Pixels", "Risk asked for", "Mean risk", "Answered"], rows)

    covered = [photo.area_errors <= fit.area_width for fit, photo in pairs if photo.area_errors.size]
    shares = {
        "A photo's foods whose area is in its 90% interval": np.mean([foods.mean() for foods in covered]),
        "The same, over all foods": np.concatenate(covered).mean(),
        "Unfamiliar: held-out photos": np.mean([fit.novelty(p.embedding) > fit.novelty_threshold for fit, p in pairs]),
    }
    for folder, embeddings in strangers.items():
        flagged = [fit.novelty(embedding) > fit.novelty_threshold for fit in fits for embedding in embeddings]
        shares[f"Unfamiliar: {len(embeddings)} photos of {folder}"] = np.mean(flagged)
    study.print_table(["", "Share"], ([name, f"{share:.1%}"] for name, share in shares.items()))


if __name__ == "__main__":
    main()
