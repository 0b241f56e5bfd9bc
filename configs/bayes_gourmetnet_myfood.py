_base_ = "bayes_gourmetnet_custom.py"

model = dict(decode_head=dict(num_classes=10))
__data = dict(type="MyFoodDataset", data_root="data/MyFood")
train_dataloader = dict(dataset=__data)
val_dataloader = dict(dataset=__data)
test_dataloader = dict(dataset=__data)
