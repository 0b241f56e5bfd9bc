# The paper's transfer from ImageNet: a whole network for one cuisine. Its score is accuracy_flat.
_base_ = "hierarchical_mafood121.py"

__one_cuisine = dict(dataset=dict(cuisine="american"))
train_dataloader = __one_cuisine
val_dataloader = __one_cuisine
test_dataloader = __one_cuisine
param_scheduler = [dict(type="StepLR", step_size=8, gamma=0.5)]
train_cfg = dict(max_epochs=50, local_begin=50)
