"""The 2022 paper's Table 1: both architectures, each plain, with dropout, and Bayesian."""

from mmfood.apis import load_config, print_table
from projects import study

NETWORKS = {"deeplabv3plus": "DeepLabv3+", "gourmetnet": "GourmetNet"}
# The paper's mIoU: plain, with dropout, Bayesian.
PAPER = {
    "unimib": dict(deeplabv3plus=(74.69, 76.57, 77.17), gourmetnet=(76.85, 80.14, 80.76)),
    "uec_grabcut": dict(deeplabv3plus=(57.83, 58.10, 59.07), gourmetnet=(57.89, 58.67, 59.26)),
    "uec": dict(deeplabv3plus=(63.07, 63.11, 64.21), gourmetnet=(62.88, 65.06, 66.16)),
    "food201": dict(deeplabv3plus=(24.73, 24.64, 25.20), gourmetnet=(23.45, 24.49, 25.10)),
}
OWN_DATA = {
    "deeplabv3plus": "projects/bayesian_segmentation/deeplabv3plus_small.py",
    "gourmetnet": "bayes_gourmetnet_custom_small",
}


def main() -> None:
    parser = study.start("bayesian_segmentation", __doc__)
    parser.add_argument("dataset", choices=(*PAPER, "foodseg103", "custom"), help="custom takes small networks")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--input-size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--mc-samples", type=int, default=100)
    args = parser.parse_args()
    settings = {name: getattr(args, name) for name in ("data_root", "ann_format", "epochs", "input_size")}
    variants = (("{}", 0, 0), ("{} with dropout", 0.1, 0), ("Bayesian {}", 0.1, args.mc_samples))
    rows = []
    for network, title in NETWORKS.items():
        config = OWN_DATA[network] if args.dataset == "custom" else f"bayes_{network}_{args.dataset}"
        papers = PAPER.get(args.dataset, {}).get(network, ["n/a"] * 3)
        for (name, dropout, samples), paper in zip(variants, papers, strict=True):
            runs = []
            for seed in args.seeds:
                work_dir = args.out / args.dataset / f"{network}_dropout{dropout}_seed{seed}"
                cfg = load_config(config, seed=seed, work_dir=work_dir, **settings)
                cfg.model.backbone.dropout = dropout
                runs.append(study.tested(cfg, samples))
            scores = (study.spread((run[f"{key}_resized"] for run in runs), 2) for key in ("aAcc", "mAcc", "mIoU"))
            rows.append([name.format(title), *scores, paper])
    print_table(["Model", "Acc", "mAcc", "mIoU", "The paper's mIoU"], rows)


if __name__ == "__main__":
    main()
