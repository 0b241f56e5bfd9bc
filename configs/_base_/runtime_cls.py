default_scope = "mmpretrain"
custom_imports = dict(imports=["mmfood.cls"])

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(type="PortableCheckpointHook", interval=1, max_keep_ckpts=2),
    checked_load=dict(type="CheckedLoadHook"),
    finite_loss=dict(type="FiniteLossHook"),
)
visualizer = dict(type="UniversalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend="nccl"))
randomness = dict(seed=0)
load_from = None
resume = False
find_unused_parameters = True  # Each stage leaves some heads idle.
