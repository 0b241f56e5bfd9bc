"""Times what surrounds an exported network: `finish`, a large photo, and the first answer of a new process."""

import argparse
import io
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import common
from PIL import Image

from mmfood import Inferencer
from mmfood.answers import finish
from mmfood.apis import print_table

SIZES = ((640, 480), (4032, 3024))
# The kernel's own peak would include this process's, from before the child started Python.
FIRST_ANSWER = """
import sys
from mmfood import Inferencer
Inferencer(sys.argv[1])(sys.argv[2])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def steps_row(model: Inferencer, photo: Path, size: tuple[int, int]) -> list[str]:
    picture, encoded = Image.open(photo).resize(size), io.BytesIO()
    picture.save(encoded, "JPEG", quality=92)
    estimate = next(model.estimates([picture]))
    works = dict(
        network=lambda: next(model.estimates([picture])),
        finish=partial(finish, estimate, model.card),
        whole=partial(model, encoded.getvalue()),
    )
    return [f"{size[0]}x{size[1]}", *(f"{1000 * value:.1f}" for value in common.median_seconds(works, 9).values())]


def first_answer_row(python: str, model: Path, photo: Path) -> list[str]:
    runs = []
    with tempfile.TemporaryDirectory() as outside_the_checkout:
        for _ in range(3):
            start = time.perf_counter()
            printed = subprocess.check_output([python, "-c", FIRST_ANSWER, model, photo], cwd=outside_the_checkout)
            runs.append((time.perf_counter() - start, int(printed.split()[-1]) * 1024 / 1e6))
    seconds, megabytes = sorted(runs)[1]
    return [model.name, f"{seconds:.2f}", f"{megabytes:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("photo", "checkpoint"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("exported", type=lambda text: Path(text).resolve(), nargs="+")
    parser.add_argument(
        "--light-python", default=sys.executable, help="that of a light install, for the exported files"
    )
    args = parser.parse_args()
    rows = [[path.name, *steps_row(Inferencer(path), args.photo, size)] for path in args.exported for size in SIZES]
    print_table(["File", "Photo", "Resizing and network, ms", "finish, ms", "From a JPEG to a result, ms"], rows)
    rows = [first_answer_row(args.light_python, path, args.photo) for path in args.exported]
    print_table(
        ["First answer", "s", "peak MB"], [first_answer_row(sys.executable, args.checkpoint, args.photo), *rows]
    )


if __name__ == "__main__":
    main()
