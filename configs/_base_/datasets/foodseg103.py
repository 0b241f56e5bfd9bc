_base_ = "uec.py"

__data = dict(type="FoodSeg103Dataset", data_root="data/FoodSeg103")
train_dataloader = dict(dataset=__data)
test_dataloader = dict(dataset=__data)
