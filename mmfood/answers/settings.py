"""What a model's numbers depend on, beside its weights and the photo."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TypedDict, Unpack

from mmfood.errors import InputError, suggest

MAX_SAMPLES = 10_000
PAPER_SAMPLES = 100
ALL_LAYERS = ("*",)
_PRECISIONS = ("auto", "float32", "bfloat16")


class SamplingOptions(TypedDict, total=False):
    """The fields of `Sampling`, as keyword arguments. None leaves a field as it is."""

    mc_samples: int | None
    samples: int | None
    """The name that `MCDropoutHook` and the classifier's head have for `mc_samples`."""
    seed: int | None
    stratified: bool | None
    layers: Sequence[str] | None
    precision: str | None


@dataclass(frozen=True)
class Sampling:
    """Every option of MC-dropout that changes the numbers. An estimator's card has the open ones settled."""

    mc_samples: int | None = None
    """The number of passes T. 0 is one pass with dropout off. None is 100, or 0 for a model without dropout."""
    seed: int = 0
    """Determines every dropout mask. A segmenter's masks depend on the photo's pixels too."""
    stratified: bool = True
    """False draws each pass's masks independently, as the papers do."""
    precision: str = "auto"
    """'float32', 'bfloat16', or 'auto' for bfloat16 where it is native and the model's family bears it."""
    layers: tuple[str, ...] = ALL_LAYERS
    """Patterns, such as 'backbone.*', that narrow which dropout layers sample."""

    def __post_init__(self) -> None:
        count = self.mc_samples
        if count is not None and not (isinstance(count, int) and 0 <= count <= MAX_SAMPLES):
            raise InputError(f"{count!r} samples: use a whole number from 0 (dropout off) to {MAX_SAMPLES}.")
        if self.precision not in _PRECISIONS:
            raise InputError(f"precision={self.precision!r} is unknown. Choose from {', '.join(_PRECISIONS)}.")
        patterns = (self.layers,) if isinstance(self.layers, str) else tuple(self.layers)
        object.__setattr__(self, "layers", patterns)

    def changed(self, **options: Unpack[SamplingOptions]) -> Sampling:
        """A copy with the options that are not None."""
        known = SamplingOptions.__annotations__
        for name in options.keys() - known.keys():
            raise InputError(f"the option {name!r} is unknown.{suggest(name, known)}")
        given = {name: value for name, value in options.items() if value is not None}
        if "samples" in given:
            given.setdefault("mc_samples", given.pop("samples"))
        return replace(self, **given)  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, object]:
        return asdict(self) | dict(layers=list(self.layers))


@dataclass(frozen=True)
class Preprocessing:
    """How a photo becomes the network's input, as the plain data of OpenMMLab's configs."""

    steps: Sequence[Mapping[str, object]] = ()
    """The test pipeline, without the steps that load labels."""
    data_preprocessor: Mapping[str, object] = field(default_factory=dict)
    """The normalisation, and any padding."""
    upright: bool = True
    """Whether photos are turned as their EXIF tag says."""
