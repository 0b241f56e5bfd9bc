# A narrow network, trained from scratch so that the demo downloads nothing.
_base_ = "mmfood::bayes_gourmetnet_custom_small.py"

model = dict(
    backbone=dict(stem_channels=16, base_channels=16, init_cfg=None),
    decode_head=dict(in_channels=(16, 128), channels=32, dilations=(2, 4, 6)),
)
default_hooks = dict(familiarity=dict(backbone=None))
input_size = (128, 128)

optim_wrapper = dict(optimizer=dict(lr=2e-3), paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=3))))
