_base_ = [
    "_base_/models/bayes_dinov2_small.py",
    "_base_/datasets/custom.py",
    "_base_/schedules/adamw_cosine_20e.py",
    "_base_/runtime_seg.py",
]

__photo = dict(type="LoadPhoto", size=(392, 392), resample="bilinear")
_base_.val_dataloader.dataset.pipeline[0].size = __photo["size"]
_base_.test_dataloader.dataset.pipeline[0].size = __photo["size"]
_base_.test_pipeline[1].size = __photo["size"]
_base_.tta_pipeline[0].size = __photo["size"]

# No augmentation: a photo that stays the same needs the backbone only once.
train_dataloader = dict(
    batch_size=2,
    num_workers=0,
    dataset=dict(pipeline=[__photo, dict(type="LoadMask"), dict(type="PackFoodInputs")]),
)
default_hooks = dict(familiarity=dict(type="FamiliarityHook"))
