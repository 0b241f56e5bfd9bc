_base_ = "bayes_gourmetnet_custom.py"

model = dict(
    backbone=dict(type="BayesResNet", depth=18, multi_grid=None, init_cfg=dict(checkpoint="timm/resnet18.a1_in1k")),
    decode_head=dict(in_channels=(64, 512), channels=64),
)
input_size = (256, 192)
train_dataloader = dict(num_workers=0)
