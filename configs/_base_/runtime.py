default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(type="PortableCheckpointHook", interval=1, max_keep_ckpts=2),
    resume=dict(type="ResumeHook"),
    fine_tune=dict(type="FineTuneHook"),
    checked_load=dict(type="CheckedLoadHook"),
    finite_loss=dict(type="FiniteLossHook"),
)
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend="nccl"))
randomness = dict(seed=0)
load_from = None
resume = False
