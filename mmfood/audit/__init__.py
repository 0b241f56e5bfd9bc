"""Ranks photos by how badly they are annotated."""

from mmfood.audit.run import audit

__all__ = ["audit"]
