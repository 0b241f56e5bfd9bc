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
        model_name="convnext_tiny",
        dropout=0.1,
        dropout_sites=["stages_0", "stages_1", "stages_2", "stages_3"],
        init_cfg=dict(type="Pretrained", checkpoint="timm/convnext_tiny.fb_in22k"),
    ),
    decode_head=dict(in_channels=(96, 768), channels=128),
    balance=0.5,
)
