_base_ = [
    "_base_/models/bayes_gourmetnet_r101.py",
    "_base_/datasets/custom.py",
    "_base_/schedules/adamw_cosine_60e.py",
    "_base_/runtime_seg.py",
]
