"""Opens many files on a few threads, with a progress bar."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain

from tqdm import tqdm

from mmfood.errors import InputError

_MOST_THREADS = 8
_ITEMS_A_JOB = 16  # Handing a job to a thread costs as much as reading a small file.


def attempt_all[Item, Found](
    items: Sequence[Item], inspect: Callable[[Item], Found], title: str
) -> list[Found | InputError]:
    """What `inspect` gives for each item, or the error that it raises."""

    def attempt(item: Item) -> Found | InputError:
        try:
            return inspect(item)
        except InputError as error:
            return error

    def attempt_some(some: Sequence[Item]) -> list[Found | InputError]:
        return [attempt(item) for item in some]

    with ThreadPoolExecutor(min(_MOST_THREADS, os.process_cpu_count() or 1)) as pool:
        jobs = pool.map(attempt_some, batched(items, _ITEMS_A_JOB, strict=False))
        return list(tqdm(chain.from_iterable(jobs), title, len(items), unit="photo", delay=1))
