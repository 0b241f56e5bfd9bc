"""The 2019 paper's Table 1, and its Figure 5: local classifiers transferred from food (TLF) or ImageNet (TLI)."""

import argparse

from matplotlib.figure import Figure
from mmengine.config import Config

from mmfood.apis import load_config, print_table
from projects import study

PAPER = {
    "accuracy_oracle": ("True cuisine + local", 91.71),
    "accuracy_cascade": ("Predicted cuisine + local", 79.96),
    "accuracy_flat": ("Flat", "79.96 to 81.62"),
    "accuracy_routed": ("Routed", 81.62),
    "accuracy_cuisine": ("Cuisine", 87.19),
    "routed_share": ("Share routed", "about 50"),
    "accuracy_on_routed": ("Local, on that share", 96.08),
}


def configured(args: argparse.Namespace, seed: int, cuisine: str | None = None, name: str = "all") -> Config:
    """The whole model or, for one cuisine, the first stage alone on that cuisine's photos."""
    settings = dict(data_root=args.data_root, epochs=args.epochs, seed=seed, cuisine=cuisine)
    cfg = load_config(args.config, work_dir=args.out / f"{name}_seed{seed}", **settings)
    cfg.update(val_dataloader=None, val_cfg=None, val_evaluator=None)
    if cuisine:
        cfg.train_cfg.max_epochs = cfg.train_cfg.local_begin
    return cfg


def main() -> None:
    parser = study.start("hierarchical_food", __doc__)
    parser.add_argument("config", nargs="?", default="hierarchical_mafood121")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--epochs", type=int)
    args = parser.parse_args()
    runs = [study.tested(configured(args, seed), 100) for seed in args.seeds]
    cuisines = []
    for index, cuisine in enumerate(runs[0]["per_cuisine"]):
        from_food = [run["per_cuisine"][index]["accuracy_oracle"] for run in runs]
        if from_food[0] is not None and cuisine["dishes"] > 1:
            alone = (configured(args, seed, cuisine["name"], f"cuisine{index}") for seed in args.seeds)
            cuisines.append((cuisine, from_food, [study.tested(cfg, 0)["accuracy_flat"] for cfg in alone]))
    rows = ([title, study.spread(run[key] for run in runs), paper] for key, (title, paper) in PAPER.items())
    print_table(["%", "Ours", "The paper, on MAFood-121"], rows)
    rows = ([c["name"], c["dishes"], c["photos"], study.spread(tlf), study.spread(tli)] for c, tlf, tli in cuisines)
    print_table(["Cuisine", "Dishes", "Test photos", "TLF", "TLI"], rows)
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    means = {name: [sum(row[column]) / len(runs) for row in cuisines] for name, column in (("TLF", 1), ("TLI", 2))}
    for (name, values), width in zip(means.items(), (-0.4, 0.4), strict=True):
        axes.bar([row[0]["name"] for row in cuisines], values, width, align="edge", label=name)
    axes.set_ylabel("accuracy within the cuisine, %")
    axes.legend()
    figure.savefig(args.out / "figure_5.png")
    print("\nFigure 5:", args.out / "figure_5.png")


if __name__ == "__main__":
    main()
