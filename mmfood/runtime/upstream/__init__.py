"""Every patch to OpenMMLab, and every call of a private name of theirs or of PyTorch's.

When a new release of one of them breaks mmfood, look here first.
"""
