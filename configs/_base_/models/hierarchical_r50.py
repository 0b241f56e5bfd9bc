model = dict(
    type="HierarchicalClassifier",
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], to_rgb=True),
    backbone=dict(type="PooledResNet", depth=50, init_cfg=dict(type="Pretrained", checkpoint="timm/resnet50.tv_in1k")),
    head=dict(
        type="EURoutingHead",
        cuisine_sizes=[11] * 11,
        in_channels=2048,
        hidden_channels=2048,
        dropout=0.5,
        samples=100,
    ),
)
