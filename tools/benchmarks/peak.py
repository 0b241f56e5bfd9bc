"""The hardware's measured peak, and the arithmetic in a sample, to tell how far from it sampling runs."""

import common
import torch
from torch.utils.flop_counter import FlopCounterMode

from mmfood.apis import load_config
from mmfood.runtime.devices import default_device


@torch.no_grad()
def main() -> None:
    device = default_device()
    with FlopCounterMode(display=False) as counter:
        common.build(load_config("bayes_gourmetnet_uec")).eval()(torch.randn(1, 3, 320, 320, device=device))
    print(f"A pass of GourmetNet on ResNet-101 at 320x320: {counter.get_total_flops() / 1e9:.1f} GFLOP")
    for dtype in (torch.float32, torch.bfloat16):
        conv = torch.nn.Conv2d(512, 512, 3, padding=1).to(device, dtype, memory_format=torch.channels_last)
        maps = torch.randn(4 if device.type == "cpu" else 256, 512, 64, 64, device=device)
        maps = maps.to(dtype, memory_format=torch.channels_last)
        time = common.median_seconds(dict(conv=lambda c=conv, m=maps: c(m)), 10)["conv"]
        print(f"A large convolution in {dtype}: {2 * 9 * 512 * maps.numel() / time / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
