"""Times routed prediction at K = 100 against a flat one: ResNet-50, 224x224, 11 cuisines of 11 dishes."""

import common
import torch

from mmfood.apis import load_config, print_table
from mmfood.memory import keep_freed_memory
from mmfood.runtime.devices import default_device, with_fast_layout

PAPER_PASSES = 12 * 100 + 2


@torch.no_grad()
def main() -> None:
    keep_freed_memory()
    model = with_fast_layout(common.build(load_config("hierarchical_mafood121"))).eval()
    model.head.local_stage.fill_(True)
    rows = []
    for batch_size, repeats in ((1, 60), (32, 6)):
        photos = torch.randn(batch_size, 3, 224, 224, device=default_device())
        works = dict(flat=lambda x=photos: model(x).softmax(1), routed=lambda x=photos: model.predict(x))
        flat, routed = (1000 * time / batch_size for time in common.median_seconds(works, repeats).values())
        ratios = f"{routed / flat:.2f}", f"{PAPER_PASSES * flat / routed:.0f}"
        rows.append([batch_size, f"{flat:.1f}", f"{routed:.1f}", *ratios])
    print_table(["photos a batch", "flat, ms a photo", "routed", "routed / flat", "paper's passes / routed"], rows)


if __name__ == "__main__":
    main()
