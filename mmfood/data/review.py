"""The list of keep / fix / drop marks that the audit page downloads, and training reads."""

from collections.abc import Sequence
from pathlib import Path

from mmfood.data.folders import name_key
from mmfood.data.text import read_table
from mmfood.errors import InputError, suggest
from mmfood.files import FORMULA_STARTS


def excluded_names(path: Path, names: Sequence[str]) -> set[str]:
    """Those of `names` that the list marks as fix or drop."""
    known = {name_key(name): name for name in names}
    known |= {name_key(f"'{name}"): name for name in names if name.startswith(FORMULA_STARTS)}
    excluded = set()
    for number, (image, mark) in read_table(path, ["image", "mark"]):
        where = f"{path}, line {number}"
        if name_key(mark) not in ("keep", "fix", "drop", ""):
            raise InputError(f"{where}: the mark {mark!r} is unknown. Use keep, fix or drop.")
        if name_key(image) not in known:
            raise InputError(f"{where}: {image!r} is not a photo of this split.{suggest(image, names)}")
        if name_key(mark) in ("fix", "drop"):
            excluded.add(known[name_key(image)])
    return excluded
