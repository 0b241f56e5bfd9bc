# The 2019 paper's schedule: 50 epochs from 1e-4 for the flat model, then 32 from 1e-5 for the other heads.
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="Adam", lr=1e-4, fused=True))
param_scheduler = [
    dict(type="StepLR", step_size=8, gamma=0.5, begin=0, end=50),
    dict(type="RestartLR", factor=0.1, begin=50, end=82),
    dict(type="StepLR", step_size=8, gamma=0.5, begin=50, end=82),
]
train_cfg = dict(type="TwoStageTrainLoop", max_epochs=82, local_begin=50, val_interval=1)
