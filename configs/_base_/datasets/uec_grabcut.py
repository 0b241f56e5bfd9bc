_base_ = "uec.py"

__data = dict(type="UECFoodPixDataset", data_root="data/UECFOODPIX")
train_dataloader = dict(dataset=__data)
test_dataloader = dict(dataset=__data)
