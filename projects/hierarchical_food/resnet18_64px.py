# The study at a size that two cores allow: ResNet-18 on the photos' own 64x64.
_base_ = "mmfood::hierarchical_custom_small.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="PooledResNet",
        depth=18,
        init_cfg=dict(type="Pretrained", checkpoint="timm/resnet18.tv_in1k"),
    ),
    head=dict(in_channels=512, hidden_channels=512),
)
__photo = dict(type="LoadPhoto", size=(64, 64), resample="bicubic")
__pack = dict(type="PackInputs", meta_keys=("name",))
train_dataloader = dict(num_workers=0, dataset=dict(pipeline=[__photo, dict(type="RandomFlip", prob=0.5), __pack]))
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=[__photo, __pack]))
optim_wrapper = dict(optimizer=dict(lr=4e-4))
