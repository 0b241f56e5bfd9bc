"""Sends the service many photos at once on loopback, and checks every answer, its rate and its memory."""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from tabulate import tabulate
from tqdm import tqdm

from mmfood import Inferencer
from mmfood.answers import find_photos

CLIENTS = 8


@contextmanager
def running_service(model: Path, workers: int) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """A client of a new service, whose workers have one thread each, and the service's process."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--port={port}", f"--workers={workers}", f"--app-dir={Path(__file__).parent}", "--log-level=warning"
    variables = dict(os.environ, MMFOOD_MODEL=str(model), OMP_NUM_THREADS="1")
    # A new connection for each request lets the workers share the load.
    limits = httpx.Limits(max_keepalive_connections=0)
    with (
        subprocess.Popen([sys.executable, "-m", "uvicorn", "app:app", *options], env=variables) as service,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, limits=limits, trust_env=False) as client,
    ):
        try:
            while not _answers(client):
                if service.poll() is not None:
                    raise RuntimeError("The service didn't start.")
                time.sleep(0.1)
            yield client, psutil.Process(service.pid)
        finally:
            service.terminate()


def _answers(client: httpx.Client) -> bool:
    with suppress(httpx.ConnectError):
        return client.get("/").is_success
    return False


def megabytes(service: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in (service, *service.children(recursive=True))) / 1e6


def measure(model: Path, workers: int, expected: dict[Path, dict], requests: int) -> list[float]:
    """Photos a second, wrong answers, and the memory in MB after a tenth of the requests and after all."""
    photos = list(expected)
    with running_service(model, workers) as (client, service), ThreadPoolExecutor(CLIENTS) as pool:

        def is_right(index: int) -> bool:
            photo = photos[index % len(photos)]
            return client.post("/predict", files=dict(photo=(photo.name, photo.read_bytes()))).json() == expected[photo]

        right = list(pool.map(is_right, range(requests // 10)))
        early, start = megabytes(service), time.perf_counter()
        rest = range(len(right), requests)
        right += tqdm(pool.map(is_right, rest), f"{workers} workers", len(rest), unit="request")
        return [len(rest) / (time.perf_counter() - start), right.count(False), early, megabytes(service)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos")
    parser.add_argument("--requests", type=int, nargs=2, default=[400, 2000], help="for one worker, and for two")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    model = Inferencer(args.model)
    expected = {path: model(path).to_dict() | dict(image=path.name) for path in find_photos([args.photos]).values()}
    rows = [[n, count, *measure(args.model, n, expected, count)] for n, count in enumerate(args.requests, start=1)]
    print(tabulate(rows, ["Workers", "Requests", "Photos a second", "Wrong", "MB early", "MB at the end"], "github"))


if __name__ == "__main__":
    main()
