# A narrow network, trained from scratch so that the demo downloads nothing.
_base_ = "mmfood::bayes_gourmetnet_custom.py"

model = dict(
    backbone=dict(type="BayesResNet", depth=18, stem_channels=16, base_channels=16, multi_grid=None, init_cfg=None),
    decode_head=dict(in_channels=(16, 128), channels=32, dilations=(2, 4, 6)),
)
input_size = (128, 128)
train_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=2e-3), paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=3))))
