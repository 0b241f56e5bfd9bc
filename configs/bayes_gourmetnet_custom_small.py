_base_ = "bayes_gourmetnet_custom.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="BayesResNet",
        depth=18,
        dropout=0.1,
        strides=(1, 2, 2, 1),
        dilations=(1, 1, 1, 2),
        norm_cfg=dict(type="SyncBN"),
        init_cfg=dict(type="Pretrained", checkpoint="timm/resnet18.tv_in1k"),
    ),
    decode_head=dict(in_channels=(64, 512), channels=64),
)
train_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=4e-4), paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=10))))

# Under mmfood's commands, a config of your own needs only `input_size = (256, 192)`.
__size = (256, 192)
_base_.train_dataloader.dataset.pipeline[0].size = __size
_base_.val_dataloader.dataset.pipeline[0].size = __size
_base_.test_dataloader.dataset.pipeline[0].size = __size
_base_.test_pipeline[1].size = __size
_base_.tta_pipeline[0].size = __size
