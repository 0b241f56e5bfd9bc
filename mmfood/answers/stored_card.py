"""A card as JSON text, for the metadata of an exported file."""

import base64
import io
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

import mmfood
from mmfood.answers.calibration import Calibration
from mmfood.answers.card import Agreement, Hierarchy, ModelCard, TrainingData
from mmfood.answers.dish_familiarity import DishFamiliarity
from mmfood.answers.familiarity import Familiarity
from mmfood.answers.settings import Preprocessing, Sampling
from mmfood.errors import InputError

FORMAT_VERSION = 1
CARD_KEY = "mmfood_card"
_ARRAY_KEY = "npy_base64"


def card_text(card: ModelCard) -> str:
    """It leaves out the training data's folder, since the file is meant to be handed on."""
    fields = asdict(replace(card, trained_on=replace(card.trained_on, folder=None)))
    fields["calibration"] = card.calibration and card.calibration.to_dict()
    versions = dict(format_version=FORMAT_VERSION, mmfood_version=mmfood.__version__)
    return json.dumps(versions | fields, default=_array_as_text)


def card_in(metadata: Mapping[str, str], source: object) -> ModelCard:
    if CARD_KEY not in metadata:
        raise InputError(f"{source}: has no mmfood card in its metadata. Make the file with `mmfood export`.")
    try:
        return _card_from(json.loads(metadata[CARD_KEY], object_hook=_array_from_text), source)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError) as error:
        raise InputError(f"{source}: its card is damaged ({error!r}). Export the model again.") from None


def _card_from(fields: Mapping[str, Any], source: object) -> ModelCard:
    if fields["format_version"] > FORMAT_VERSION:
        raise InputError(f"{source}: exported by mmfood {fields['mmfood_version']}. Upgrade to open it.")
    preprocessing = Preprocessing(**fields["preprocessing"])
    hierarchy, calibration, familiarity = fields["hierarchy"], fields["calibration"], fields["familiarity"]
    return ModelCard(
        classes=tuple(fields["classes"]),
        palette=tuple(map(tuple, fields["palette"])),
        hierarchy=hierarchy and Hierarchy(tuple(hierarchy["cuisines"]), tuple(hierarchy["cuisine_of_dish"])),
        preprocessing=preprocessing,
        sampling=Sampling(**fields["sampling"]),
        calibration=calibration and Calibration.from_dict(calibration, preprocessing, source),
        trained_on=TrainingData(**fields["trained_on"]),
        familiarity=familiarity and Familiarity(**familiarity),
        dish_familiarity=fields["dish_familiarity"] and DishFamiliarity(**fields["dish_familiarity"]),
        agreement=fields["agreement"] and Agreement(**fields["agreement"]),
    )


def _array_as_text(array: np.ndarray) -> dict[str, str]:
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    return {_ARRAY_KEY: base64.b64encode(content.getvalue()).decode()}


def _array_from_text(fields: dict[str, str]) -> object:
    if _ARRAY_KEY not in fields:
        return fields
    return np.load(io.BytesIO(base64.b64decode(fields[_ARRAY_KEY])), allow_pickle=False)
