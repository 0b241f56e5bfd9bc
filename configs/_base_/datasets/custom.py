__data = dict(type="FoodSegDataset", data_root=None)
__photo = dict(type="LoadPhoto", size=(320, 256), resample="bilinear")
__train_steps = [
    __photo,
    dict(type="LoadMask"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="RandomView", zoom=(0.8, 1.25), degrees=15, shift=0.1),
    dict(type="PackFoodInputs"),
]
__test_steps = [__photo, dict(type="LoadMask", full_size=True), dict(type="PackFoodInputs")]
__in_order = dict(batch_size=1, num_workers=0, sampler=dict(type="DefaultSampler", shuffle=False))

train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(__data, split="train", pipeline=__train_steps),
)
val_dataloader = dict(__in_order, dataset=dict(__data, split="val", pipeline=__test_steps))
test_dataloader = dict(__in_order, dataset=dict(__data, split="test", pipeline=__test_steps))
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
val_evaluator = dict(type="FoodIoUMetric")
test_evaluator = dict(type="FoodIoUMetric")

# For MMSeg's `inference_model`, and for --tta of its tools/test.py.
test_pipeline = [dict(type="LoadImageFromFile"), __photo, dict(type="PackFoodInputs")]
__views = [dict(type="RandomFlip", prob=0.0), dict(type="RandomFlip", prob=1.0)]
tta_pipeline = [
    __photo,
    dict(
        type="TestTimeAug", transforms=[__views, [dict(type="LoadMask", full_size=True)], [dict(type="PackFoodInputs")]]
    ),
]
