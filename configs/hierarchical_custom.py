_base_ = [
    "_base_/models/hierarchical_r50.py",
    "_base_/datasets/mafood121.py",
    "_base_/schedules/adam_two_stages_82e.py",
    "_base_/runtime_cls.py",
]

__own = dict(dataset=dict(type="DishDataset", data_root=None))
train_dataloader = __own
val_dataloader = __own
test_dataloader = __own
optim_wrapper = dict(constructor="AutoAmpConstructor")
default_hooks = dict(familiarity=dict(type="DishFamiliarityHook"))
