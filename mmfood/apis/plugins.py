"""Picks the plugin that a config or checkpoint belongs to, and builds its datasets."""

import importlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from mmengine.config import Config
from mmengine.registry import DATASETS, DefaultScope

from mmfood.data.folders import data_folder
from mmfood.errors import InputError
from mmfood.runtime.config import dataset_configs
from mmfood.runtime.datasets import ListedDataset

_PLUGINS = {"mmseg": "mmfood.seg", "mmpretrain": "mmfood.cls"}
_CONFIG_MISTAKE = re.compile("unexpected keyword argument|required .*argument|is not in the .* registry")


@contextmanager
def plugin_scope(scope: str | None) -> Iterator[ModuleType]:
    """Import the plugin and make its registries the default, until the block ends."""
    if scope not in _PLUGINS:
        raise InputError(f"default_scope is {scope!r}, but mmfood runs {' and '.join(_PLUGINS)} models.")
    plugin = importlib.import_module(_PLUGINS[scope])
    try:
        with DefaultScope.overwrite_default_scope(scope):
            yield plugin
    except (TypeError, KeyError) as error:
        if not _CONFIG_MISTAKE.search(str(error)):
            raise
        raise InputError(f"the config or an option is wrong: {str(error).partition('. Please')[0]}") from error


def dataset_class(dataset: Mapping[str, Any]) -> type[ListedDataset] | None:
    """The class of a dataset's config, if it is one of mmfood's. Call it inside `plugin_scope`."""
    with DATASETS.switch_scope_and_registry(None) as registry:
        found = registry.get(dataset["type"]) if isinstance(dataset["type"], str) else dataset["type"]
    return found if isinstance(found, type) and issubclass(found, ListedDataset) else None


def list_datasets(cfg: Config, splits: tuple[str, ...], required: bool = True) -> dict[str, ListedDataset]:
    """List the named splits that mmfood reads. Faults stay in each listing.

    The first split must exist if `required`. Others that the data lacks are left out.
    """
    datasets = {}
    for split, dataset in dataset_configs(cfg):
        if split in splits and (kind := dataset_class(dataset)):
            optional = split != splits[0] or not required
            if not optional or kind.has_split(data_folder(dataset.get("data_root")), dataset["split"]):
                datasets[split] = DATASETS.build(dict(dataset, strict=False, lazy_init=True))
    return datasets
