"""Every shipped config against the papers' settings, and on a replica of its dataset."""

from pathlib import Path

import numpy as np
import pytest
import replicas
import torch
import yaml
from helpers import CLASSIFIER, DEEPLAB, GOURMET, REPO, mmfood, pixels, read_csv, read_json
from mmengine.config import Config
from mmengine.registry import MODELS, OPTIM_WRAPPER_CONSTRUCTORS, PARAM_SCHEDULERS

from mmfood.apis import load_config, open_split
from mmfood.runtime.task import task_for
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
    wrapper.pop("constructor", None)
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


@pytest.mark.parametrize("name", CONFIGS)
def test_a_shipped_config_means_the_same_to_mmengine(name):
    ours, theirs = load_config(name).to_dict(), Config.fromfile(REPO / f"configs/{name}.py").to_dict()
    assert ours.pop("work_dir") == f"work_dirs/{name}" and ours == theirs


@pytest.mark.filterwarnings("ignore:Detected call")
@pytest.mark.parametrize("name", CONFIGS)
def test_contract(name):
    cfg = load_config(name)
    # Shapes are enough, so the large segmenters get no memory.
    with task_for(cfg.default_scope).scope(), torch.device("meta" if name in TABLE else "cpu"):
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
        assert (model.backbone.depth, model.head.sampling.mc_samples, cfg.train_dataloader.batch_size) == (50, 100, 32)
        assert (cfg.optim_wrapper.optimizer.type, cfg.train_cfg.local_begin) == ("Adam", 50)
        assert (steps[0].size, steps[1].crop_size, steps[2].prob) == ((256, 256), 224, 0.5)
        expected = [rate * 0.5 ** (epoch // 8) for rate, epochs in ((1e-4, 50), (1e-5, 32)) for epoch in range(epochs)]
        assert [epoch[0] for epoch in history] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "replica", "options"),
    [
        ("bayes_gourmetnet_uec", lambda data: replicas.uec(data / "UECFOODPIXCOMPLETE"), GOURMET),
        ("bayes_deeplabv3plus_uec_grabcut", lambda data: replicas.uec(data / "UECFOODPIX", "UECFoodPIX"), DEEPLAB),
        ("bayes_deeplabv3plus_unimib", lambda data: replicas.unimib(data / "UNIMIB2016"), DEEPLAB),
        ("gourmetnet_food201", replicas.food201, GOURMET),
        ("bayes_gourmetnet_foodseg103", lambda data: replicas.foodseg103(data / "FoodSeg103"), GOURMET),
        ("bayes_dinov2_myfood", lambda data: replicas.myfood(data / "MyFood"), ["input_size=42"]),
        ("hierarchical_mafood121", lambda data: replicas.mafood(data / "MAFood121", 3, 4), CLASSIFIER),
        ("hierarchical_mafood121_tli", lambda data: replicas.mafood(data / "MAFood121", 3, 4), CLASSIFIER),
    ],
)
def test_each_dataset_trains_and_tests(tmp_path, name, replica, options):
    replica(tmp_path / "data")
    mmfood("train", name, "--epochs", 1, "--cfg-options", *options)
    mmfood("test", *(["--mc-samples", 2] if "bayes" in name else []))
    metrics = read_json(f"work_dirs/{name}/test/metrics.json")
    out, listing = Path(f"work_dirs/{name}/test"), open_split(load_config(name), "test")
    truth = [sample.mask(listing.classes) if "mIoU" in metrics else sample.dish for sample in listing.samples]
    if "mIoU" in metrics:
        masks = [pixels(out / f"masks/{sample.name}.png") for sample in listing.samples]
        right = np.concatenate([(mask == labels)[labels != 255] for mask, labels in zip(masks, truth, strict=True)])
        assert metrics["aAcc"] == pytest.approx(100 * right.mean())
    else:
        named = [listing.classes.index(row["dish"]) for row in read_csv(out / "predictions.csv")]
        accuracy = metrics.get("accuracy_routed", metrics["accuracy_flat"])
        assert accuracy == pytest.approx(100 * np.equal(named, truth).mean())
    assert ("accuracy_routed" in metrics) == (name == "hierarchical_mafood121")
