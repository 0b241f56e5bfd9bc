_base_ = "mmfood::bayes_gourmetnet_custom_small.py"

model = dict(
    decode_head=dict(
        type="DepthwiseSeparableASPPHead",
        in_channels=512,
        in_index=3,
        dilations=(1, 6, 12, 18),
        c1_in_channels=64,
        c1_channels=12,
        dropout_ratio=0,
        init_cfg=None,
    )
)
