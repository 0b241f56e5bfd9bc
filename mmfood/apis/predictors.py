"""For each kind of model, the step from a packed photo to a result, or to evidence for calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from mmfood.apis.checkpoints import Trained
from mmfood.apis.results import Classification, Food, Segmentation
from mmfood.data.classes import IGNORE, palette
from mmfood.data.masks import pixel_counts
from mmfood.data.photos import resize_map
from mmfood.errors import InputError
from mmfood.uncertainty.calibration import Calibration, Evidence, gather_evidence
from mmfood.uncertainty.conformal import tempered
from mmfood.uncertainty.masks import check_sample_count
from mmfood.uncertainty.moments import Posterior, entropy

Packed = dict[str, Any]
_SMALLEST_SPREAD = 1e-4


class SegmentationPredictor:
    batch_size = 1

    def __init__(self, trained: Trained, device: torch.device, **sampling: Any) -> None:
        model = trained.build_model(device)
        from mmfood.seg import MCSampler

        self.classes = trained.classes
        if len(self.classes) > IGNORE:
            raise InputError(f"{trained.path}: has {len(self.classes)} classes, and a mask file holds {IGNORE}.")
        self.palette = trained.record["metainfo"].get("palette") or palette(len(self.classes))
        self.sampler = MCSampler(model, **sampling)
        self.settings = self.sampler.settings

    def infer(self, batch: Sequence[Packed]) -> list[Any]:
        return [self.sampler(packed["inputs"], packed["data_samples"]) for packed in batch]

    def result(self, sampled: Any, name: str, photo: Image.Image, calibration: Calibration | None) -> Segmentation:
        posterior, mask = sampled.posterior, sampled.mask.cpu().numpy()
        confidence, best = posterior.confidence.cpu().numpy(), posterior.best_class.cpu().numpy()
        areas, unsure = pixel_counts(mask), None
        if calibration:
            unsure = _enlarged_confidence(posterior, mask) < calibration.threshold
            unsure_areas, spreads = pixel_counts(mask * unsure), _spreads(posterior)
            confidence = tempered(posterior.probs.cpu().numpy(), calibration.temperature).max(-1)
        foods = []
        for class_id in sorted(np.flatnonzero(areas[1:]) + 1, key=lambda index: -areas[index]):
            share, own = float(areas[class_id] / mask.size), confidence[best == class_id]
            # A sliver between two foods can exist at the photo's size alone.
            sure = own.mean() if own.size else posterior.probs[..., class_id].max()
            foods.append(
                Food(
                    self.classes[class_id],
                    int(class_id),
                    share,
                    float(sure),
                    calibration.area_interval(share, float(spreads[class_id])) if calibration else None,
                    float(unsure_areas[class_id] / areas[class_id]) if calibration else None,
                )
            )
        return Segmentation(
            name=name,
            photo=photo,
            uncertainty=float(posterior.entropy.mean()),
            unfamiliar=_is_unfamiliar(sampled.embedding.cpu().numpy(), calibration),
            foods=foods,
            mask=mask,
            entropy=posterior.entropy.cpu().numpy(),
            mutual_information=posterior.mutual_information.cpu().numpy(),
            confidence=confidence,
            unsure=unsure,
            classes=self.classes,
            palette=self.palette,
        )

    def evidence(self, sampled: Any, sample: Any, region: str) -> Evidence:
        """Judged at the photo's own size, just as `result` marks it."""
        posterior, mask, labels = (
            sampled.posterior,
            sampled.mask.cpu().numpy(),
            sample.mask(tuple(self.classes)),
        )
        labelled = labels != IGNORE
        counted = labelled & (labels != 0) if region == "food" else labelled
        found = np.flatnonzero(pixel_counts(mask)[1:]) + 1
        errors = np.abs(pixel_counts(mask * labelled) - pixel_counts(labels))[found] / mask.size
        small = resize_map(labels, posterior.entropy.shape[::-1])
        return gather_evidence(
            _enlarged_confidence(posterior, mask)[counted],
            (mask != labels)[counted],
            posterior.probs.cpu().numpy()[small != IGNORE],
            small[small != IGNORE],
            errors / _spreads(posterior)[found],
            sampled.embedding.cpu().numpy(),
        )


def _enlarged_confidence(posterior: Posterior, mask: np.ndarray) -> np.ndarray:
    return resize_map(posterior.confidence.cpu().numpy(), (mask.shape[1], mask.shape[0]), "bilinear")


def _spreads(posterior: Posterior) -> np.ndarray:
    """How much of the photo [C] is in doubt for each class. Area intervals are multiples of it."""
    return (posterior.probs * (1 - posterior.probs)).mean((0, 1)).cpu().numpy() + _SMALLEST_SPREAD


def _is_unfamiliar(embedding: np.ndarray, calibration: Calibration | None) -> bool | None:
    return calibration.novelty(embedding) > calibration.novelty_threshold if calibration else None


class ClassificationPredictor:
    batch_size = 32

    def __init__(
        self,
        trained: Trained,
        device: torch.device,
        samples: int | None = None,
        seed: int = 0,
        stratified: bool = True,
    ) -> None:
        self.model = trained.build_model(device)
        self.classes, self.metainfo, head = trained.classes, trained.record["metainfo"], self.model.head
        head.samples = head.samples if samples is None else check_sample_count(samples)
        head.seed, head.stratified = seed, stratified
        self.settings = dict(mc_samples=head.samples, seed=seed, stratified=stratified)

    @torch.no_grad()
    def infer(self, batch: Sequence[Packed]) -> list[Any]:
        inputs = self.model.data_preprocessor(dict(inputs=[packed["inputs"] for packed in batch]))["inputs"]
        features = self.model.extract_feat(inputs)
        pairs = zip(self.model.head.predict(features), features[-1].cpu().numpy(), strict=True)
        return [dict(sample.routing, embedding=embedding) for sample, embedding in pairs]

    def result(self, routing: Any, name: str, photo: Image.Image, calibration: Calibration | None) -> Classification:
        from mmfood.cls.metric import describe_routing

        reasons = describe_routing(routing, self.metainfo)
        confidence = reasons.pop("confidence")
        probs = tempered(routing["probs"], calibration.temperature) if calibration else routing["probs"]
        return Classification(
            name=name,
            photo=photo,
            uncertainty=float(entropy(torch.from_numpy(probs))),
            unfamiliar=_is_unfamiliar(routing["embedding"], calibration),
            confidence=float(probs[routing["dish"]]),
            unsure=confidence < calibration.threshold if calibration else None,
            probabilities=dict(zip(self.classes, probs.tolist(), strict=True)),
            **{key: reasons.pop(key) for key in ("dish", "cuisine", "route")},
            reasons=reasons,
        )

    def evidence(self, routing: Any, sample: Any, region: str) -> Evidence:
        probs, dish, label = routing["probs"][None], routing["dish"], np.array([sample.dish])
        return gather_evidence(probs[:, dish], label != dish, probs, label, np.zeros(0), routing["embedding"])
