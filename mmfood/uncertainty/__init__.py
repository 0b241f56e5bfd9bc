"""The mathematics, on tensors and arrays alone. Imports no OpenMMLab package."""
