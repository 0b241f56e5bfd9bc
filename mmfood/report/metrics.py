"""The content of metrics.json, and the scores in it that a config's own metrics added."""

import math
from collections.abc import Mapping
from typing import Any

from mmfood.report.tables import Table, number

FORMAT_VERSION = 1

Metrics = Mapping[str, Any]
"""What mmengine's evaluators give, by name, with the details of ours. docs/outputs.md lists the keys."""


def as_json(metrics: Metrics) -> Metrics:
    """The metrics in JSON's own types. It has no NaN, so an undefined score becomes null."""
    return {key: _as_json(value) for key, value in metrics.items()}


def _as_json(value: object) -> object:
    if hasattr(value, "tolist"):  # An array or a tensor
        return _as_json(value.tolist())
    if isinstance(value, Mapping):
        return as_json(value)
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def configured_tables(metrics: Metrics) -> list[Table]:
    """A table of the single numbers that the config's own metrics gave, if it has any."""
    names = [name for name in metrics["settings"]["configured_metrics"] if isinstance(metrics[name], int | float)]
    return [[["the config's metrics", ""], *([name, number(metrics[name])] for name in names)]] if names else []
