"""The processes that fill one output folder together."""

from mmfood.report.folder import OutputFolder


class Team:
    """This one is a single process. `mmfood.runtime.processes` has the one for torchrun's."""

    rank, size = 0, 1

    def wait(self) -> None:
        """Until every process has come here."""

    def gather[Share](self, own: Share) -> list[Share]:
        """What each process passed, by rank."""
        return [own]

    def begin(self, *folders: OutputFolder) -> None:
        """Begin a run once every process has checked the folders, and before any writes."""
        self.wait()
        if self.rank == 0:
            for folder in folders:
                folder.begin()
        self.wait()
