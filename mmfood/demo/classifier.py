# A narrow network, trained from scratch so that the demo downloads nothing.
_base_ = "mmfood::hierarchical_custom_small.py"

model = dict(
    backbone=dict(_delete_=True, type="PooledResNet", depth=18, stem_channels=16, base_channels=16),
    head=dict(in_channels=128, hidden_channels=64),
)
__steps = [
    dict(type="LoadPhoto", size=(48, 48), resample="bilinear"),
    dict(type="PackInputs", meta_keys=("img_path", "name")),
]
__loader = dict(num_workers=0, dataset=dict(pipeline=__steps))
train_dataloader = __loader
val_dataloader = __loader
test_dataloader = __loader
optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_cfg = dict(val_interval=5)
