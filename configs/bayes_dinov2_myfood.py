_base_ = "bayes_dinov2_custom.py"

__data = dict(type="MyFoodDataset", data_root="data/MyFood")
train_dataloader = dict(dataset=__data)
val_dataloader = dict(dataset=__data)
test_dataloader = dict(dataset=__data)

# Its foods are large and its photos many, so a small input and a short run are enough.
__size = (224, 224)
_base_.train_dataloader.dataset.pipeline[0].size = __size
_base_.val_dataloader.dataset.pipeline[0].size = __size
_base_.test_dataloader.dataset.pipeline[0].size = __size
_base_.test_pipeline[1].size = __size
_base_.tta_pipeline[0].size = __size

train_cfg = dict(max_epochs=4)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, begin=0, end=0.4, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.001, begin=0.4, end=4, convert_to_iter_based=True),
]
