_base_ = [
    "_base_/models/bayes_gourmetnet_r101.py",
    "_base_/datasets/uec_grabcut.py",
    "_base_/schedules/sgd_steps_100e.py",
    "_base_/runtime_seg.py",
]

model = dict(decode_head=dict(num_classes=103))
