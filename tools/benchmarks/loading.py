"""Times the training loader on 3264x2448 photos against stock MMSeg's pipeline, both to 480x360."""

import os
import tempfile
from pathlib import Path

import common
from mmengine.registry import DATASETS

from mmfood.apis import print_table
from mmfood.memory import keep_freed_memory
from mmfood.runtime.task import task_for

PHOTOS, SIZE = 12, (480, 360)


def main() -> None:
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as name, task_for("mmseg").scope():
        root = Path(name)
        os.environ["MMFOOD_CACHE"] = str(root / "cache")
        common.write_photos(root, PHOTOS, (3264, 2448), 6)
        stock_steps = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")]
        stock_steps += [dict(type="Resize", scale=SIZE, interpolation="nearest"), dict(type="PackSegInputs")]
        folders = dict(img_path="test/img", seg_map_path="test/masks")
        stock = dict(type="BaseSegDataset", data_prefix=folders, metainfo=dict(classes=list("abcdef")))
        stock = DATASETS.build(dict(stock, data_root=name, pipeline=stock_steps))
        steps = [dict(type="LoadPhoto", size=SIZE), dict(type="LoadMask"), dict(type="PackFoodInputs")]
        ours = DATASETS.build(dict(type="FoodSegDataset", data_root=name, split="test", pipeline=steps))
        stock[0]
        times = {
            label: common.seconds(lambda dataset=dataset: [dataset[index] for index in range(PHOTOS)])
            for label, dataset in (("stock MMSeg", stock), ("mmfood, first epoch", ours), ("mmfood, later", ours))
        }
    rows = [[label, f"{PHOTOS / time:.1f}", f"{times['stock MMSeg'] / time:.1f}x"] for label, time in times.items()]
    print_table(["", "samples a second", "speed"], rows)


if __name__ == "__main__":
    main()
