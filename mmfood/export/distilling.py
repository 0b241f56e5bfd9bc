"""Teaches a `Student` the sampler's answers, on photos that need no labels."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, islice
from pathlib import Path

import torch
import torch.nn.functional as F
from mmseg.models import EncoderDecoder
from PIL import Image
from torch import Tensor
from torchvision.transforms import v2
from tqdm import tqdm

from mmfood.answers.card import ModelCard
from mmfood.answers.framing import Framing
from mmfood.data.photos import read_preview
from mmfood.export.smoothing import Smoothing
from mmfood.export.student import PlainPass, Student, plain_pass
from mmfood.runtime.estimator import Packed
from mmfood.seg.sampled_network import normalised, samplable_layers
from mmfood.seg.sampler import MCSampler
from mmfood.uncertainty.masks import GROUP
from mmfood.uncertainty.moments import entropy

_PIXELS_A_VIEW = 2048
_SURE_PIXELS_WEIGHT = 0.02  # in nats; a pixel's chance of being kept follows its entropy plus this
_MOST_BYTES = 3e9  # of all examples; a large network gets fewer
_EPOCHS, _BATCH, _LEARNING_RATE, _WEIGHT_DECAY = 16, 4, 5e-3, 0.3
_TEMPERATURE = 2  # It lets the sure pixels teach too.
_VIEWS_FOR_THE_NOISE = 24
_LEAST_INFORMATION, _LEAST_PROBABILITY = 1e-6, 1e-20
_FEWEST_STEPS = 200
_SMALLEST_SCALE = 1e-10


@dataclass(frozen=True)
class Example:
    """One view of a photo: its plain pass in half precision, and the sampler's answer at N of its pixels."""

    seen: PlainPass
    places: Tensor
    """[N, 2], as `grid_sample` takes them."""
    weights: Tensor
    """[N], which undo the preference for doubtful pixels."""
    probs: Tensor
    mutual_information: Tensor


def distil(model: EncoderDecoder, card: ModelCard, photos: Sequence[Path], count: int) -> tuple[Smoothing, Student]:
    """Learn from `count` views of the photos. Call it inside the task's scope."""
    # One group of stratified samples is a noisy target, but the noise averages out over many views.
    sampling = replace(card.sampling, mc_samples=GROUP, stratified=True)
    teacher = MCSampler([model], replace(card, sampling=sampling, familiarity=None, calibration=None))
    side = max(Framing.of(card.preprocessing, "the model").size)
    with torch.random.fork_rng([teacher.device] if teacher.device.type == "cuda" else []):
        torch.manual_seed(sampling.seed)
        views = (teacher.pipeline(dict(photo=view)) for view in _views(photos, side))
        smoothing = _smoothing(model, sampling.layers, islice(views, min(count, _VIEWS_FOR_THE_NOISE)))
        examples = _gather(map(partial(_example, model, smoothing, teacher), views), count)
        return smoothing, fit_student(examples, model.align_corners)


def _smoothing(model: EncoderDecoder, sampled: Collection[str], views: Iterable[Packed]) -> Smoothing:
    try:
        for name, layer in samplable_layers(model).items():
            layer.train(name in sampled)
        return Smoothing.measure(partial(plain_pass, model), (normalised(model, view)[0] for view in views))
    finally:
        model.eval()


def _gather(examples: Iterator[Example], count: int) -> list[Example]:
    first = next(examples)
    size = sum(values.nbytes for values in (first.seen.logits, *first.seen.maps))
    count = min(count, max(_BATCH, int(_MOST_BYTES / size)))
    return [first, *tqdm(islice(examples, count - 1), "Sampling the teacher", count, unit="view", initial=1)]


def _views(photos: Sequence[Path], side: int) -> Iterator[Image.Image]:
    """Without end. A network has little doubt about its training photos, so they are changed to raise some."""
    mild = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomApply([v2.ColorJitter(0.2, 0.2, 0.2, 0.02)])])
    strong = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.ColorJitter(0.4, 0.4, 0.5, 0.08)])
    while True:
        for index in torch.randperm(len(photos)).tolist():
            photo = read_preview(photos[index], 2 * side)
            zoom = v2.RandomResizedCrop(photo.size[::-1], (0.5, 1), [photo.width / photo.height] * 2)
            yield v2.RandomChoice([mild, v2.Compose([zoom, strong])])(photo)


@torch.no_grad()
def _example(model: EncoderDecoder, smoothing: Smoothing, teacher: MCSampler, packed: Packed) -> Example:
    estimate, _ = teacher.sample(packed)
    inputs, _ = normalised(model, packed)
    with smoothing.applied():
        logits, maps, features = plain_pass(model, inputs)
    chances = torch.from_numpy(estimate.entropy).flatten() + _SURE_PIXELS_WEIGHT
    chosen = torch.multinomial(chances, _PIXELS_A_VIEW, replacement=True)
    rows, columns = torch.unravel_index(chosen, estimate.entropy.shape)
    pixels, size = torch.stack([columns, rows], 1), torch.tensor(inputs.shape[:1:-1])
    places = pixels / (size - 1) if model.align_corners else (pixels + 0.5) / size
    assert estimate.mutual_information is not None
    targets = estimate.probs_at(rows.numpy(), columns.numpy()), estimate.mutual_information[rows, columns]
    return Example(
        PlainPass(logits, [values.half() for values in maps], features),
        *(values.to(logits.device) for values in (2 * places - 1, chances.mean() / chances[chosen])),
        *(torch.from_numpy(values).to(logits.device) for values in targets),
    )


def fit_student(examples: Sequence[Example], align_corners: bool) -> Student:
    student = Student(examples[0].seen).to(examples[0].places.device).to(memory_format=torch.channels_last)
    batches = list(batched(examples, _BATCH, strict=False))
    # Each loss is counted in shares of what it is before the student has learned anything.
    with torch.no_grad():
        scales = torch.stack([_losses(student, batch, align_corners) for batch in batches[:25]]).mean(0)
    steps = max(_FEWEST_STEPS, _EPOCHS * len(batches))
    optimiser = torch.optim.AdamW(student.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, steps, pct_start=0.1)
    for _ in tqdm(range(steps), "Teaching the student", unit="step"):
        batch = [examples[index] for index in torch.randint(len(examples), (_BATCH,)).tolist()]
        optimiser.zero_grad()
        (_losses(student, batch, align_corners) / scales.clamp(min=_SMALLEST_SCALE)).sum().backward()
        torch.nn.utils.clip_grad_norm_(student.parameters(), 1)
        optimiser.step()
        schedule.step()
    return student.eval()


def _losses(student: Student, batch: Sequence[Example], align_corners: bool) -> Tensor:
    """[2]: the divergence from the sampler's probabilities, and that from its mutual information."""

    def stacked(name: str) -> Tensor:
        return torch.stack([getattr(example, name) for example in batch])

    maps = [torch.cat(each).float() for each in zip(*(example.seen.maps for example in batch), strict=True)]
    outputs = torch.cat(student(torch.cat([example.seen.logits for example in batch]), maps), 1)
    picked = F.grid_sample(outputs, stacked("places")[:, None], padding_mode="border", align_corners=align_corners)
    logits, share = picked[:, :-1, 0].mT, picked[:, -1, 0]
    probs = stacked("probs")
    softened = (probs.clamp(min=_LEAST_PROBABILITY).log() / _TEMPERATURE).softmax(-1)
    divergence = F.kl_div((logits / _TEMPERATURE).log_softmax(-1), softened, reduction="none").sum(-1)
    # The noise of a sampled variance grows with its size, so the ratio is judged: this is the gamma deviance.
    total = entropy(probs)
    ratio = (stacked("mutual_information") + _LEAST_INFORMATION) / (
        student.information(share, total) + _LEAST_INFORMATION
    )
    deviance = (ratio - 1 - ratio.log()) * total * stacked("weights")
    return torch.stack([divergence.mean(), deviance.mean()])
