"""An output folder, written to in the background while the next photo is sampled."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import mmfood
from mmfood.data.masks import write_mask
from mmfood.errors import InputError
from mmfood.files import PathLike, atomic_write, write_json

FORMAT_VERSION = 1
_MAX_PENDING = 3
_MARKER = "mmfood.json"


def is_claimed(folder: Path) -> bool:
    return (folder / _MARKER).exists()


def is_output(folder: Path) -> bool:
    """Whether the folder holds pictures that mmfood wrote."""
    return folder.name in ("masks", "panels", "unsure", "suggested", "plots") and is_claimed(folder.parent)


def claim_folder(folder: PathLike) -> Path:
    """Mark a folder as holding outputs. One whose masks/ mmfood didn't write may hold annotations."""
    folder = Path(folder)
    if not is_claimed(folder):
        # Checked again, since another process of this run may have claimed the folder in between.
        if any((folder / "masks").glob("*")) and not is_claimed(folder):
            raise InputError(f"{folder / 'masks'}: holds files that mmfood didn't write. Choose another --out.")
        write_json(folder / _MARKER, dict(format_version=FORMAT_VERSION, mmfood_version=mmfood.__version__))
    return folder


def save_image(path: Path, image: Image.Image) -> None:
    with atomic_write(path) as file:
        if path.suffix == ".png":
            image.save(file, "PNG", compress_level=1)
        else:
            image.save(file, "JPEG", quality=88, subsampling=0)


def save_segmentation(
    folder: Path,
    name: str,
    mask: np.ndarray,
    maps: Mapping[str, np.ndarray],
    palette: Sequence[Sequence[int]],
) -> None:
    write_mask(folder / "masks" / f"{name}.png", mask, palette)
    with atomic_write(folder / "uncertainty" / f"{name}.npz") as file:
        np.savez(file, **maps)  # type: ignore[arg-type]


class Background:
    """Runs jobs in order on one thread. Few may wait, so memory stays flat, and a failure isn't lost."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._pending: deque[Future[Any]] = deque()

    def submit(self, job: Callable[..., Any], *args: Any) -> None:
        self._wait(_MAX_PENDING - 1)
        earlier = self._pending[-1] if self._pending else None

        def run() -> None:
            if earlier:
                earlier.result()  # A job never runs after one that failed.
            job(*args)

        self._pending.append(self._pool.submit(run))

    def finish(self) -> None:
        self._wait(0)

    def _wait(self, leave: int) -> None:
        while len(self._pending) > leave:
            self._pending.popleft().result()
