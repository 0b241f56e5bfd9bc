__data = dict(type="MAFood121Dataset", data_root="data/MAFood121")
__photo = dict(type="LoadPhoto", size=(256, 256), resample="bilinear")
__pack = dict(type="PackInputs", meta_keys=("img_path", "name", "sample_idx"))
__train_steps = [__photo, dict(type="RandomCrop", crop_size=224), dict(type="RandomFlip", prob=0.5), __pack]
__test_steps = [__photo, dict(type="CenterCrop", crop_size=224), __pack]
__in_order = dict(batch_size=32, num_workers=4, sampler=dict(type="DefaultSampler", shuffle=False))

train_dataloader = dict(
    batch_size=32,
    num_workers=4,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(__data, split="train", pipeline=__train_steps),
)
val_dataloader = dict(__in_order, dataset=dict(__data, split="val", pipeline=__test_steps))
test_dataloader = dict(__in_order, dataset=dict(__data, split="test", pipeline=__test_steps))
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
val_evaluator = dict(type="HierarchicalMetric")
test_evaluator = dict(type="HierarchicalMetric")
