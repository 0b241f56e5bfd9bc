_base_ = "uec.py"

__data = dict(type="UNIMIB2016Dataset", data_root="data/UNIMIB2016")
train_dataloader = dict(dataset=__data)
test_dataloader = dict(dataset=__data)

__size = (480, 360)
_base_.train_dataloader.dataset.pipeline[0].size = __size
_base_.test_dataloader.dataset.pipeline[0].size = __size
_base_.test_pipeline[1].size = __size
_base_.tta_pipeline[0].size = __size
