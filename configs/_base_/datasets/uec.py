__data = dict(type="UECFoodPixCompleteDataset", data_root="data/UECFOODPIXCOMPLETE")
__photo = dict(type="LoadPhoto", size=(320, 320), resample="nearest")

train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(__data, split="train", pipeline=[__photo, dict(type="LoadMask"), dict(type="PackFoodInputs")]),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        __data,
        split="test",
        pipeline=[__photo, dict(type="LoadMask", full_size=True), dict(type="PackFoodInputs")],
    ),
)
test_cfg = dict(type="TestLoop")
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
