"""Every shipped config against the papers' settings, and on a replica of its dataset."""

import subprocess
import sys

import pytest
import replicas
import torch
import yaml
from helpers import REPO, mmfood, read_json
from mmengine.registry import MODELS, OPTIM_WRAPPER_CONSTRUCTORS, PARAM_SCHEDULERS

from mmfood.apis import load_config
from mmfood.apis.plugins import plugin_scope
from mmfood.uncertainty.passes import dropout_layers

CONFIGS = sorted(path.stem for path in (REPO / "configs").glob("*.py"))
PAPER = {  # classes, size, learning rate
    "uec": (103, (320, 320), 0.001),
    "uec_grabcut": (103, (320, 320), 0.001),
    "unimib": (74, (480, 360), 0.01),
    "food201": (209, (320, 320), 0.001),
    "foodseg103": (104, (320, 320), 0.001),
}
TABLE = {
    f"{b}{net}_{data}": (b, net, data)
    for b in ("", "bayes_")
    for net in ("gourmetnet", "deeplabv3plus")
    for data in PAPER
}


def rates(cfg, model, steps_per_epoch=10):
    """The learning rate of each parameter group at each epoch's start."""
    wrapper = dict(cfg.optim_wrapper, optimizer=dict(cfg.optim_wrapper.optimizer))
    wrapper["optimizer"].pop("fused", None)
    constructor = dict(type="DefaultOptimWrapperConstructor", paramwise_cfg=wrapper.pop("paramwise_cfg", None))
    optimizer = OPTIM_WRAPPER_CONSTRUCTORS.build(dict(constructor, optim_wrapper_cfg=wrapper))(model).optimizer
    schedulers = [
        PARAM_SCHEDULERS.build(dict(s, optimizer=optimizer, epoch_length=steps_per_epoch)) for s in cfg.param_scheduler
    ]
    history = []
    for _ in range(cfg.train_cfg.max_epochs):
        history.append([group["lr"] for group in optimizer.param_groups])
        for scheduler in sorted(schedulers, key=lambda scheduler: scheduler.by_epoch):
            for _ in range(1 if scheduler.by_epoch else steps_per_epoch):
                scheduler.step()
    return history


def test_the_whole_table_is_shipped_and_indexed():
    assert set(TABLE) <= set(CONFIGS)
    metafiles = yaml.safe_load((REPO / "model-index.yml").read_text())["Import"]
    models = [model for path in metafiles for model in yaml.safe_load((REPO / path).read_text())["Models"]]
    assert sorted(model["Config"] for model in models) == sorted(f"configs/{name}.py" for name in CONFIGS)
    assert not any("Weights" in model or "Results" in model for model in models)


@pytest.mark.filterwarnings("ignore:Detected call")
@pytest.mark.parametrize("name", CONFIGS)
def test_contract(name):
    cfg = load_config(name)
    # Shapes are enough, so the large segmenters get no memory.
    with plugin_scope(cfg.default_scope), torch.device("meta" if name in TABLE else "cpu"):
        model = MODELS.build(cfg.model).eval()
        outputs = model(torch.empty(2, 3, 96, 96))
        history = rates(cfg, model)
    assert cfg.default_hooks.checkpoint.type == "PortableCheckpointHook"
    steps = cfg.train_dataloader.dataset.pipeline
    if name in TABLE:
        bayesian, network, data = TABLE[name]
        classes, size, rate = PAPER[data]
        assert outputs.shape == (2, classes, 24, 24)
        assert [features.shape[-1] for features in model.backbone(torch.empty(1, 3, 96, 96, device="meta"))] == [
            24,
            12,
            6,
            6,
        ]
        assert [block.conv2.dilation[0] for block in list(model.backbone.layer4)[:3]] == [2, 4, 8]
        assert (model.backbone.depth, model.backbone.deep_stem) == (101, True)
        assert cfg.model.backbone.init_cfg.checkpoint == "open-mmlab://resnet101_v1c"
        sites = {f"backbone.layer{stage}.dropout": 0.1 for stage in range(1, 5)} if bayesian else {}
        assert {site: layer.p for site, layer in dropout_layers(model).items()} == sites
        assert [step.type for step in steps] == ["LoadPhoto", "LoadMask", "PackFoodInputs"]
        assert (
            steps[0] == cfg.test_dataloader.dataset.pipeline[0] == dict(type="LoadPhoto", size=size, resample="nearest")
        )
        assert cfg.optim_wrapper.optimizer == dict(type="SGD", lr=rate, momentum=0.9, weight_decay=0.0005)
        assert (cfg.train_dataloader.batch_size, cfg.get("val_dataloader"), model.balance) == (8, None, 0)
        decay = [
            0.3 ** ((e >= 40) + (e >= 70)) if network == "gourmetnet" else (1 - e / 99.9) ** 0.9 for e in range(100)
        ]
        assert [epoch[0] for epoch in history] == pytest.approx([rate * factor for factor in decay])
        assert [epoch[-1] for epoch in history] == pytest.approx([10 * rate * factor for factor in decay])
    elif name == "hierarchical_mafood121":
        heads = [model.head.flat_head, model.head.cuisine_head, *model.head.local_heads]
        assert [(h.hidden.out_features, h.dropout.p, h.output.out_features) for h in heads] == [(2048, 0.5, 121)] + [
            (2048, 0.5, 11)
        ] * 12
        assert (model.backbone.depth, model.head.samples, cfg.train_dataloader.batch_size) == (50, 100, 32)
        assert (cfg.optim_wrapper.optimizer.type, cfg.train_cfg.local_begin) == ("Adam", 50)
        assert (steps[0].size, steps[1].crop_size, steps[2].prob) == ((256, 256), 224, 0.5)
        expected = [rate * 0.5 ** (epoch // 8) for rate, epochs in ((1e-4, 50), (1e-5, 32)) for epoch in range(epochs)]
        assert [epoch[0] for epoch in history] == pytest.approx(expected)


NARROW = ["model.backbone.init_cfg=None", "model.backbone.depth=18", "model.backbone.base_channels=16"]
NARROW += ["model.backbone.stem_channels=16", "train_dataloader.num_workers=0", "test_dataloader.num_workers=0"]
GOURMET = [*NARROW, "input_size=(48,32)", "model.decode_head.channels=16", "model.decode_head.in_channels=(16,128)"]
DEEPLAB = [*GOURMET[:-1], "model.decode_head.in_channels=128", "model.decode_head.c1_in_channels=16"]
CLASSIFIER = [*NARROW, "model.head.in_channels=128", "model.head.hidden_channels=8", "val_dataloader.num_workers=0"]


@pytest.mark.parametrize(
    ("name", "replica", "options"),
    [
        ("bayes_gourmetnet_uec", lambda data: replicas.uec(data / "UECFOODPIXCOMPLETE"), GOURMET),
        ("bayes_deeplabv3plus_uec_grabcut", lambda data: replicas.uec(data / "UECFOODPIX", "UECFoodPIX"), DEEPLAB),
        ("bayes_deeplabv3plus_unimib", lambda data: replicas.unimib(data / "UNIMIB2016"), DEEPLAB),
        ("gourmetnet_food201", replicas.food201, GOURMET),
        ("bayes_gourmetnet_foodseg103", lambda data: replicas.foodseg103(data / "FoodSeg103"), GOURMET),
        ("hierarchical_mafood121", lambda data: replicas.mafood(data / "MAFood121", 3, 4), CLASSIFIER),
        ("hierarchical_mafood121_tli", lambda data: replicas.mafood(data / "MAFood121", 3, 4), CLASSIFIER),
    ],
)
def test_each_dataset_trains_and_tests(tmp_path, name, replica, options):
    replica(tmp_path / "data")
    mmfood("train", name, "--epochs", 1, "--cfg-options", *options)
    mmfood("test", *(["--mc-samples", 2] if "bayes" in name else []))
    metrics = read_json(f"work_dirs/{name}/test/metrics.json")
    assert 0 <= metrics.get("mIoU", metrics.get("accuracy_flat")) <= 100
    assert ("accuracy_routed" in metrics) == (name == "hierarchical_mafood121")


def upstream(package, tool, *arguments):
    script = f"{__import__(package).__path__[0]}/.mim/tools/{tool}.py"
    done = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_mmsegs_own_tools_run_our_config(tmp_path):
    replicas.uec(tmp_path / "data/UECFOODPIXCOMPLETE")
    config, options = str(REPO / "configs/bayes_gourmetnet_uec.py"), ["--cfg-options", *GOURMET]
    options += ["train_dataloader.dataset.pipeline.0.size=(48,32)", "train_cfg.max_epochs=1"]
    upstream("mmseg", "train", config, *options)
    assert "mIoU" in upstream("mmseg", "test", config, "work_dirs/bayes_gourmetnet_uec/epoch_1.pth", *options)


def test_mmpretrains_own_tools_run_our_config(tmp_path):
    replicas.mafood(tmp_path / "data/MAFood121")
    config, options = str(REPO / "configs/hierarchical_mafood121.py"), ["--cfg-options", *CLASSIFIER]
    options += ["train_cfg.max_epochs=2", "train_cfg.local_begin=1"]
    upstream("mmpretrain", "train", config, "--no-persistent-workers", *options)
    checkpoint = "work_dirs/hierarchical_mafood121/epoch_2.pth"
    assert "accuracy_routed" in upstream("mmpretrain", "test", config, checkpoint, *options)
