"""From a sampled model to one ONNX file that answers in one pass."""

import mmfood.runtime  # noqa: F401  (installs the patches)

# isort: split
from mmfood.export.run import export

__all__ = ["export"]
