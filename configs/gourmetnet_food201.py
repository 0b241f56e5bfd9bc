_base_ = [
    "_base_/models/bayes_gourmetnet_r101.py",
    "_base_/datasets/food201.py",
    "_base_/schedules/sgd_steps_100e.py",
    "_base_/runtime_seg.py",
]

model = dict(backbone=dict(dropout=0), decode_head=dict(num_classes=209))
