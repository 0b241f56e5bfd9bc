_base_ = "hierarchical_custom.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="PooledTimmBackbone",
        model_name="convnext_tiny",
        init_cfg=dict(type="Pretrained", checkpoint="timm/convnext_tiny.fb_in22k"),
    ),
    head=dict(in_channels=768, hidden_channels=1024),
)

__photo = dict(type="LoadPhoto", size=(104, 104), resample="bicubic")
__pack = dict(type="PackInputs", meta_keys=("img_path", "name", "sample_idx"))
__train_steps = [__photo, dict(type="RandomCrop", crop_size=96), dict(type="RandomFlip", prob=0.5), __pack]
__test = dict(num_workers=1, dataset=dict(pipeline=[__photo, dict(type="CenterCrop", crop_size=96), __pack]))
train_dataloader = dict(num_workers=1, dataset=dict(pipeline=__train_steps))
val_dataloader = __test
test_dataloader = __test

optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"head.": dict(lr_mult=5), "backbone": dict(lr_mult=1)}))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, begin=0, end=0.3, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, begin=0.3, end=3, convert_to_iter_based=True),
    dict(type="RestartLR", factor=1, begin=3, end=5),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, begin=3, end=5, convert_to_iter_based=True),
]
train_cfg = dict(max_epochs=5, local_begin=3)
