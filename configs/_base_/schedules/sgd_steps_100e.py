# The 2022 paper's schedule for GourmetNet.
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.001, momentum=0.9, weight_decay=0.0005),
    paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=10))),
)
param_scheduler = [dict(type="MultiStepLR", milestones=[40, 70], gamma=0.3)]
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=100)
