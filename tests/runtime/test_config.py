import pytest
import torch
from helpers import DEMO, REPO, failure, mmfood, save, training
from mmengine.config import Config
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmfood import InputError
from mmfood.apis import load_config
from mmfood.runtime.datasets import dataset_configs
from mmfood.seg.loss import enlarged_cross_entropy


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


def test_a_stock_base_and_its_data_root(tmp_path):
    path = save("child.py", "_base_ = 'mmseg::fcn/fcn_r18-d8_4xb2-80k_cityscapes-512x1024.py'")
    assert {data["data_root"] for _, data in dataset_configs(load_config(path, data_root="here"))} == {
        str(tmp_path / "here")
    }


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
    monkeypatch.setattr("mmfood.runtime.config.warn", said.append)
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


def photo_sizes(cfg):
    return {split: dataset.pipeline[0].size for split, dataset in dataset_configs(cfg)}


def test_dotted_options_come_after_the_top_level_keys():
    child = save("child.py", "_base_ = 'mmfood::bayes_gourmetnet_custom_small.py'\ninput_size = 64")
    cfg = load_config(child, {"test_dataloader.dataset.pipeline.0.size": (96, 80)})
    assert photo_sizes(cfg) == dict(train=(64, 64), val=(64, 64), test=(96, 80))
    assert cfg.test_pipeline[1].size == cfg.tta_pipeline[0].size == (96, 80)
    cfg = load_config(child, {"val_dataloader.dataset.data_root": "other"}, data_root="/trays")
    assert [data.data_root for _, data in dataset_configs(cfg)] == ["/trays", "other", "/trays"]


def test_a_loaded_config_loads_as_itself():
    cfg = load_config("hierarchical_custom_small", input_size=208, epochs=10, amp=False, cuisine="thai")
    assert load_config(save("saved.py", cfg.pretty_text)).to_dict() == cfg.to_dict()


def test_a_crop_keeps_its_share_of_the_input():
    cfg = load_config("hierarchical_custom_small", input_size=(208, 104))
    # RandomCrop takes a height and a width, and CenterCrop the reverse.
    assert [data.pipeline[1].crop_size for _, data in dataset_configs(cfg)] == [(96, 192), (192, 96), (192, 96)]


@pytest.mark.parametrize(
    ("name", "options", "settings", "cause"),
    [
        ("bayes_gourmetnet_uec", {"train_cfg.max_epochs": 5}, dict(epochs=10), "epochs is 10, but"),
        ("bayes_gourmetnet_uec", {}, dict(input_size="64x64"), "must be a width and a height"),
        ("bayes_gourmetnet_uec", {}, dict(dataroot="trays"), "Did you mean 'data_root'"),
        ("stock.py", {}, dict(exclude="review.csv"), "exclude works on mmfood's datasets"),
        ("stock.py", {"input_size": 64}, {}, "has no such step"),
    ],
)
def test_settings_that_cannot_work_are_refused(name, options, settings, cause):
    save("stock.py", "_base_ = 'mmseg::fcn/fcn_r18-d8_4xb2-80k_cityscapes-512x1024.py'")
    with pytest.raises(InputError, match=cause):
        load_config(name, options, **settings)


def test_a_childs_length_scales_the_schedule_that_it_inherits():
    save("child.py", "_base_ = 'mmfood::bayes_gourmetnet_uec.py'\ntrain_cfg = dict(max_epochs=10)")
    save("grandchild.py", "_base_ = 'child.py'")
    save("own.py", "_base_ = 'child.py'\nparam_scheduler = [dict(type='MultiStepLR', milestones=[9])]")
    milestones = [load_config(f"{name}.py").param_scheduler[0].milestones for name in ("child", "grandchild", "own")]
    assert milestones == [[4, 7], [4, 7], [9]]
    assert load_config("child.py", epochs=20).param_scheduler[0].milestones == [8, 14]
    save("stages.py", "_base_ = 'mmfood::hierarchical_mafood121.py'\ntrain_cfg = dict(max_epochs=10, local_begin=3)")
    assert [(step.begin, step.end) for step in load_config("stages.py").param_scheduler] == [(0, 3), (3, 10), (3, 10)]


def test_a_bug_in_the_work_is_not_blamed_on_the_config(plates, monkeypatch):
    monkeypatch.setattr("mmfood.seg.segmentor.enlarged_cross_entropy", lambda: None)
    with pytest.raises(TypeError, match="positional argument"):
        mmfood(*training(plates, "run"))


@pytest.mark.parametrize(
    ("native", "arguments", "dtype"),
    [
        (False, [], torch.float32),
        (False, ["--amp"], torch.bfloat16),
        (True, [], torch.bfloat16),
        (True, ["--cfg-options", "amp=False"], torch.float32),
    ],
)
@pytest.mark.skipif(torch.cuda.is_available(), reason="describes a CPU")
def test_the_precision_of_training(plates, monkeypatch, native, arguments, dtype):
    seen = set()

    def watched_loss(logits, *rest):
        seen.add(logits.dtype)
        return enlarged_cross_entropy(logits, *rest)

    monkeypatch.setattr("mmfood.runtime.precision.has_bfloat16", lambda device: native)
    monkeypatch.setattr("mmfood.seg.segmentor.enlarged_cross_entropy", watched_loss)
    mmfood(
        *training(
            plates,
            "run",
            *arguments,
            epochs=1,
            options=["train_dataloader.batch_size=2", "train_dataloader.dataset.indices=5"],
        )
    )
    assert seen == {dtype}
