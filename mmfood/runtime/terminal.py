"""What reaches the terminal: mmfood's own lines and any warning. mmengine's other lines stay in the log file."""

import logging
import os

from mmengine.dist import is_main_process
from mmengine.logging import MMLogger
from tqdm import tqdm

_HARMLESS_WARNINGS = ('"FileClient"', '"HardDiskBackend"', "The prefix is not set", "The dataset metainfo from")


def tell(message: str, level: int = logging.INFO) -> None:
    """Log a line that a quiet terminal shows too."""
    MMLogger.get_current_instance().log(level, message, extra=dict(is_for_user=True), stacklevel=2)


def warn(message: str) -> None:
    tell(message, logging.WARNING)


def is_verbose() -> bool:
    return os.environ.get("MMFOOD_VERBOSE") == "1"


def quieten(logger: MMLogger | None = None) -> None:
    """Keep mmengine's lines of a logger, by default the current one, off the terminal."""
    if is_verbose():
        return
    logger = logger or MMLogger.get_current_instance()
    for index, handler in enumerate(logger.handlers):
        if type(handler) is logging.StreamHandler:
            logger.handlers[index] = quiet = _QuietHandler(handler.level)
            quiet.filters = handler.filters


class _QuietHandler(logging.Handler):
    """Shows a line without its time and level."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.ERROR and not is_main_process():  # It may have joined others since it was made.
            return
        message = record.getMessage()
        is_warning = record.levelno >= logging.WARNING and not message.startswith(_HARMLESS_WARNINGS)
        if is_warning or getattr(record, "is_for_user", False):
            tqdm.write(f"Warning: {message}" if is_warning else message)  # It goes above any progress bar.
