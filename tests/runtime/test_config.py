import pytest
from helpers import DEMO, REPO, failure, mmfood, save
from mmengine.config import Config
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmfood import InputError
from mmfood.apis import load_config
from mmfood.runtime.config import dataset_configs


@pytest.mark.parametrize(
    "base",
    [
        repr(str(REPO / "configs/bayes_gourmetnet_custom.py")),
        "'mmfood::bayes_gourmetnet_custom.py'",
        "__import__('mmfood').config('bayes_gourmetnet_custom.py')",
    ],
)
def test_inheriting_from_another_folder(tmp_path, base):
    path = save("mine/child.py", f"_base_ = {base}\ndata_root = 'trays'\nmodel = dict(decode_head=dict(channels=64))")
    for root, given in (("trays", None), ("others", "others")):
        cfg = load_config(path, data_root=given)
        assert {split: data["data_root"] for split, data in dataset_configs(cfg)} == dict.fromkeys(
            ("train", "val", "test"), str(tmp_path / root)
        )
    assert (cfg.model.decode_head.type, cfg.model.decode_head.channels) == ("GourmetNetHead", 64)
    if "::" not in base:
        assert Config.fromfile(path).model == cfg.model


def test_a_stock_base_and_its_data_root():
    path = save("child.py", "_base_ = 'mmseg::fcn/fcn_r18-d8_4xb2-80k_cityscapes-512x1024.py'")
    assert {data["data_root"] for _, data in dataset_configs(load_config(path, data_root="here"))} == {"here"}


def test_epochs_scale_the_whole_schedule():
    assert load_config("bayes_gourmetnet_uec", epochs=10).param_scheduler[0].milestones == [4, 7]
    assert load_config("deeplabv3plus_uec", {"train_cfg.max_epochs": 7}).param_scheduler[0].end == 7
    cfg = load_config("hierarchical_mafood121", epochs=41)
    assert (cfg.train_cfg.local_begin, cfg.param_scheduler[1].begin, cfg.param_scheduler[2].step_size) == (25, 25, 4)


def test_options_that_change_nothing_are_reported(capsys, plates):
    with pytest.raises(InputError, match=r"max_epochs changes nothing"):
        load_config("bayes_gourmetnet_uec", {"max_epochs": 3})
    for option, said in (
        ("model.backbone.dept=50", "unexpected keyword argument 'dept'"),
        ("train_dataloader.batchsize=4", "unexpected keyword argument 'batchsize'"),
        ("model.backbone.type=Nothing", "Nothing is not in the"),
        ("model.backbone.depth", "write KEY=VALUE"),
    ):
        assert said in failure(capsys, "train", DEMO / "segmenter.py", "--data-root", plates, "--cfg-options", option)


def test_options_that_may_change_nothing_are_warned_of(monkeypatch):
    said = []
    monkeypatch.setattr("mmfood.runtime.config.print_log", lambda message, *_: said.append(message))
    load_config("bayes_gourmetnet_uec", {"model.backbone.depth": 101, "model.test_cfg.mod": "slide"})
    assert "101 already" in said[0] and "Did you mean 'mode'" in said[1]


def test_a_misspelt_config_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'bayes_gourmetnet_uec'"):
        load_config("bayes_gourmet_uec")


def test_tensorboard_works_by_config(plates, tmp_path):
    backends = "visualizer = dict(vis_backends=[dict(type='TensorboardVisBackend')])"
    config = save("logged.py", f"_base_ = {str(DEMO / 'segmenter.py')!r}\ninput_size = (32, 32)\n{backends}")
    mmfood("train", config, "--data-root", plates, "--epochs", 1, "--cfg-options", "default_hooks.logger.interval=2")
    (events,) = tmp_path.rglob("events.*")
    assert {"loss", "mIoU"} <= set(EventAccumulator(str(events)).Reload().Tags()["scalars"])
