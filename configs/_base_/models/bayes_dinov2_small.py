model = dict(
    type="FrozenSegmentor",
    data_preprocessor=dict(
        type="SegDataPreProcessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        size_divisor=1,
    ),
    backbone=dict(type="FrozenViT", model_name="vit_small_patch14_reg4_dinov2.lvd142m"),
    decode_head=dict(
        type="PatchHead",
        in_channels=None,
        in_index=-1,
        channels=128,
        dropout=0.1,
        num_classes=10,
        loss_decode=dict(type="CrossEntropyLoss", avg_non_ignore=True),
    ),
    balance=0.3,
    test_cfg=dict(mode="whole"),
)
