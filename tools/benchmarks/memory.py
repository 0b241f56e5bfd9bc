"""Peak memory of `predict` with 103 classes: on a 12-megapixel photo, and on few and many photos."""

import shutil
import tempfile
from pathlib import Path

import common
from sampling import prepare

from mmfood import apis
from mmfood.memory import keep_freed_memory


def predict(folder: Path, photos: Path, samples: int) -> None:
    keep_freed_memory()
    apis.predict(folder / "model.pth", [photos], folder / "out", mc_samples=samples)


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        common.in_own_process(prepare, folder, 1, "gourmetnet", (320, 320))
        for count, size, samples in ((1, (4032, 3024), 10), (20, (640, 480), 1), (200, (640, 480), 1)):
            common.write_photos(folder / str(count), 1, size, 103)
            photos = folder / f"{count}/test/img"
            for index in range(1, count):
                shutil.copy(photos / "0.jpg", photos / f"{index}.jpg")
            _, memory = common.in_own_process(predict, folder, photos, samples)
            rows.append([count, "{}x{}".format(*size), samples, f"{memory:.2f}"])
    apis.print_table(["photos", "size", "T", "peak GB"], rows)


if __name__ == "__main__":
    main()
