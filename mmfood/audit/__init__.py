"""Ranks photos by how badly they are annotated."""

import mmfood.runtime  # noqa: F401  (MMSeg can't be imported before the patches are in place)

# isort: split
from mmfood.audit.run import audit

__all__ = ["audit"]
