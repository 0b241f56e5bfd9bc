"""Reads photos, annotations and dataset layouts. Imports neither torch nor OpenMMLab."""
