"""Configs, checkpoints, devices and the training machinery that both plugins share."""

from mmfood.runtime.upstream import patches

patches.install()
