optim_wrapper = dict(
    type="OptimWrapper",
    constructor="AutoAmpConstructor",
    optimizer=dict(type="AdamW", lr=1.5e-4, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=20)), norm_decay_mult=0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, begin=0, end=2, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, begin=2, end=40, convert_to_iter_based=True),
]
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=40, val_interval=5)
