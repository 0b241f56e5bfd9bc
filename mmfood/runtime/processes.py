"""How several processes join up, wait for each other and share an output folder."""

import atexit
import gc
from collections.abc import Mapping
from datetime import timedelta
from functools import cache

import torch.distributed
from mmengine.dist import all_gather_object, get_dist_info, init_dist, is_distributed

from mmfood.report.team import Team
from mmfood.runtime.devices import default_device

_LONGEST_WAIT = timedelta(days=7)


def join_processes(launcher: str, dist_cfg: Mapping[str, object] | None = None) -> None:
    """Start the process group that the launcher describes, with a config's `env_cfg.dist_cfg`."""
    if launcher == "none" or is_distributed():
        return
    atexit.register(_leave_processes)
    options = dict(dist_cfg or {})
    if default_device().type != "cpu" or launcher != "pytorch":
        init_dist(launcher, **options)
        return
    # mmengine's own start-up needs a GPU, and so does the backend that configs name.
    options["backend"] = "gloo"
    if isinstance(seconds := options.get("timeout"), int):
        options["timeout"] = timedelta(seconds=seconds)
    torch.distributed.init_process_group(**options)  # type: ignore[arg-type]


def _leave_processes() -> None:
    """Stop the groups' threads. One that lets go of a tensor while Python shuts down aborts the process."""
    _patient_group.cache_clear()
    gc.collect()  # A finished run's model holds the group, too.
    if is_distributed():
        torch.distributed.destroy_process_group()


def wait_for_all() -> None:
    """A barrier that outlasts long work in one process. NCCL's own gives up after ten minutes."""
    if is_distributed():
        torch.distributed.barrier(_patient_group())


@cache
def _patient_group() -> torch.distributed.ProcessGroup:
    group = torch.distributed.new_group(backend="gloo", timeout=_LONGEST_WAIT)
    assert isinstance(group, torch.distributed.ProcessGroup)
    return group


class JoinedTeam(Team):
    """The processes that have joined up, or this one alone."""

    def __init__(self) -> None:
        self.rank, self.size = get_dist_info()

    def wait(self) -> None:
        wait_for_all()

    def gather[Share](self, own: Share) -> list[Share]:
        return list(all_gather_object(own))
