"""The error for a user's mistake, which commands print without a traceback."""

import difflib
from collections.abc import Iterable, Sequence
from importlib.util import find_spec


class InputError(ValueError):
    """A file, value or option is wrong. The message names it, the rule and the fix."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def abridge(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, and how many more there are."""
    words = [str(item) for item in items]
    if len(words) <= limit + 1:  # "And 1 more" would take as much room as that one.
        return ", ".join(words)
    return f"{', '.join(words[:limit])} and {len(words) - limit} more"


def raise_problems(problems: Sequence[str], limit: int = 10) -> None:
    """Raise one error that lists a dataset's first problems, if it has any."""
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        lines = [f"the data has {len(problems)} problems:", *problems[:limit]]
        if len(problems) > limit:
            lines.append("... `mmfood check_data` lists them all.")
        raise InputError("\n  ".join(lines))


def has_full_install() -> bool:
    return bool(find_spec("mmengine") and find_spec("torch"))


def require_full_install(what: str) -> None:
    if not has_full_install():
        raise InputError(
            f"{what} needs PyTorch and OpenMMLab, and the light install runs only exported .onnx files. For the rest, "
            "run `pip install .` in mmfood's folder, in a new environment."
        )
