"""What each change of recipe adds, from the 2022 paper's onward, at equal compute.

Every fifth training photo is held out for scoring, so the val and test splits stay untouched.
"""

from typing import Any

from mmengine.config import Config

from mmfood.apis import load_config, open_split, print_table, scale_schedule
from projects import study

STEPS = (
    "The paper's recipe",
    "+ AdamW, warm-up and cosine decay",
    "+ bilinear resize",
    "+ flips, zooms, turns and shifts",
    "+ class-balanced loss",
    "+ ConvNeXt-T (ImageNet-22k) for ResNet-18",
)
# A step of ConvNeXt-T costs this many of ResNet-18, so it gets fewer epochs.
CONVNEXT_COST = 1.75


def recipe(step: int, epochs: int, **settings: Any) -> Config:
    """The small config, with the changes after `step` undone."""
    cfg = load_config("bayes_gourmetnet_custom_small", **settings)
    cfg.default_hooks.familiarity.backbone = None  # It would only add to each run's time.
    steps = cfg.train_dataloader.dataset.pipeline
    if step < 1:  # The paper's rate for UNIMIB2016, its one dataset of trays.
        paper = load_config("bayes_gourmetnet_unimib", amp="auto")
        cfg.update({key: paper[key] for key in ("optim_wrapper", "param_scheduler", "train_cfg")})
    if step < 2:
        steps[0].resample = cfg.test_dataloader.dataset.pipeline[0].resample = "nearest"
    if step < 3:
        steps[:] = [entry for entry in steps if not entry.type.startswith("Random")]
    if step < 4:
        cfg.model.balance = 0
    if step == 5:
        full = load_config("bayes_gourmetnet_custom")
        cfg.model.backbone, cfg.optim_wrapper = full.model.backbone, full.optim_wrapper
        cfg.model.decode_head.in_channels = full.model.decode_head.in_channels
        epochs = round(epochs / CONVNEXT_COST)
    scale_schedule(cfg, epochs)
    photos = len(open_split(cfg, "train").samples)
    cfg.train_dataloader.dataset.indices = [index for index in range(photos) if index % 5 != 2]
    cfg.test_dataloader.dataset.update(split="train", indices=list(range(2, photos, 5)))
    cfg.update(val_dataloader=None, val_cfg=None, val_evaluator=None)
    return cfg


def main() -> None:
    parser = study.start("stronger_recipe", __doc__)
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--input-size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"))
    args = parser.parse_args()
    data = dict(data_root=args.data_root, ann_format=args.ann_format, input_size=args.input_size)
    rows = []
    for step, name in enumerate(STEPS):
        runs = [
            recipe(step, args.epochs, seed=s, work_dir=args.out / f"step{step}_seed{s}", **data) for s in args.seeds
        ]
        scores = study.spread(study.tested(cfg, 0)["mIoU"] for cfg in runs)
        rows.append(
            [name, runs[0].train_cfg.max_epochs, study.spread((study.trained(c)["seconds"] for c in runs), 0), scores]
        )
    print_table(["Recipe", "Epochs", "Seconds", "mIoU"], rows)


if __name__ == "__main__":
    main()
