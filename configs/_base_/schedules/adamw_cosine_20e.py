optim_wrapper = dict(
    type="OptimWrapper",
    constructor="AutoAmpConstructor",
    optimizer=dict(type="AdamW", lr=1.5e-3, weight_decay=0.05, fused=True),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, begin=0, end=2, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.001, begin=2, end=20, convert_to_iter_based=True),
]
# It validates after the last epoch alone.
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=20, val_interval=1000)
