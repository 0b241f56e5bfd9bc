"""Configs, checkpoints, devices and the training machinery that both plugins share."""

from mmfood.runtime import bridges

bridges.install()
