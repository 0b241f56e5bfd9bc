"""Writes one photo's files in the background, while the next photo is sampled."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

_MAX_PENDING = 3


class BackgroundWriter:
    """Runs jobs in order on one thread. Few may wait, so memory stays flat, and a failure isn't lost.

    Leaving its `with` block waits for them all.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()

    def __enter__(self) -> BackgroundWriter:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown()
        if not failure:
            self._wait(leave=0)

    def submit(self, job: Callable[[], object]) -> None:
        self._wait(leave=_MAX_PENDING - 1)
        earlier = self._pending[-1] if self._pending else None

        def run() -> None:
            if earlier:
                earlier.result()  # A job never runs after one that failed.
            job()

        self._pending.append(self._pool.submit(run))

    def _wait(self, leave: int) -> None:
        while len(self._pending) > leave:
            self._pending.popleft().result()
