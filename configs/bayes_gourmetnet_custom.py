_base_ = [
    "_base_/models/bayes_gourmetnet_r101.py",
    "_base_/datasets/custom.py",
    "_base_/schedules/adamw_cosine_40e.py",
    "_base_/runtime_seg.py",
]

model = dict(
    backbone=dict(
        _delete_=True,
        type="BayesTimmBackbone",
        model_name="convnext_tiny.fb_in22k",  # The weights, the dropout's places and the widths follow from it.
        dropout=0.1,
        init_cfg=dict(type="Pretrained", checkpoint="timm"),
    ),
    decode_head=dict(in_channels=None, channels=128),
    balance=0.5,
)
default_hooks = dict(familiarity=dict(type="FamiliarityHook"))
