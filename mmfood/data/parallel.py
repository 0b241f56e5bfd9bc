"""Opens many files on a few threads, with a progress bar."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from mmfood.errors import InputError

Item = TypeVar("Item")
Found = TypeVar("Found")
_MOST_THREADS = 8
_ITEMS_A_JOB = 16  # Handing a job to a thread costs as much as reading a small file.


def attempt_all(items: Sequence[Item], inspect: Callable[[Item], Found], title: str) -> list[Found | InputError]:
    """What `inspect` gives for each item, or the error that it raises."""

    def attempt(item: Item) -> Found | InputError:
        try:
            return inspect(item)
        except InputError as error:
            return error

    def attempt_some(start: int) -> list[Found | InputError]:
        return [attempt(item) for item in items[start : start + _ITEMS_A_JOB]]

    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        jobs = pool.map(attempt_some, range(0, len(items), _ITEMS_A_JOB))
        return list(tqdm((found for job in jobs for found in job), title, len(items), unit="photo", delay=1))
