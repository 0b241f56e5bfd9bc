"""Draws the synthetic data, trains and tests a model of each kind on it, and exports the segmenter."""

from pathlib import Path

from mmfood.apis import evaluate, load_config, train
from mmfood.demo import plates
from mmfood.export import export
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics

EPOCHS = dict(segmenter=15, classifier=10)
EXPORTED = "segmenter.onnx"
_SAMPLES, _VIEWS = 30, 300


def run_demo(out: Path) -> dict[str, Metrics]:
    """Gives each model's metrics. Its run is in the folder of its name."""
    print("Drawing synthetic photos...")
    datasets = dict(
        plates=plates.plate_files(dict(train=160, val=24)),
        dishes=plates.dish_files(dict(train=80, val=10, test=20)),
    )
    folder = OutputFolder(out, "demo", datasets)
    folder.begin()
    for data, files in datasets.items():
        for name, content in files:
            folder.write(f"{data}/{name}", content)
    folder.finish({})

    results = {}
    for name, data in (("segmenter", "plates"), ("classifier", "dishes")):
        config = Path(__file__).with_name(f"{name}.py")
        cfg = load_config(config, data_root=out / data, work_dir=out / name, epochs=EPOCHS[name])
        results[name] = evaluate(cfg, train(cfg), mc_samples=_SAMPLES)
    export(out / "segmenter", out / EXPORTED, views=_VIEWS, mc_samples=_SAMPLES)
    return results
