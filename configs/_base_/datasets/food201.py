_base_ = "uec.py"

__data = dict(type="Food201Dataset", data_root="data/food201")
train_dataloader = dict(dataset=__data)
test_dataloader = dict(dataset=__data)
