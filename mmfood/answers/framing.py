"""How a photo is resized and cropped for an exported model, without OpenMMLab's pipeline."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from mmfood.answers.settings import Preprocessing
from mmfood.data.photos import Size, checked_size, resize
from mmfood.errors import InputError

_PACKING = ("PackFoodInputs", "PackSegInputs", "PackInputs")


@dataclass(frozen=True)
class Framing:
    size: Size
    resample: str
    input_size: Size
    """The centre of the resized photo that the network sees."""

    @classmethod
    def of(cls, preprocessing: Preprocessing, source: object) -> Framing:
        steps = [step for step in preprocessing.steps if step["type"] not in _PACKING]
        names = [str(step["type"]) for step in steps]
        if names in (["LoadPhoto"], ["LoadPhoto", "CenterCrop"]) and steps[0].get("size"):
            size = checked_size(steps[0]["size"])
            width, height = checked_size(steps[-1].get("crop_size", size))
            if width <= size[0] and height <= size[1]:
                return cls(size, str(steps[0].get("resample", "nearest")), (width, height))
        raise InputError(
            f"{source}: its test pipeline ({', '.join(names)}) can't be exported. An exported file has one input "
            "size, so it needs LoadPhoto with a size, and at most a CenterCrop inside that, as mmfood's configs have."
        )

    def __call__(self, photo: Image.Image) -> np.ndarray:
        """The network's input [H, W, 3], in RGB."""
        width, height = self.input_size
        left, top = (self.size[0] - width) // 2, (self.size[1] - height) // 2
        return np.asarray(resize(photo, self.size, self.resample))[top : top + height, left : left + width]
