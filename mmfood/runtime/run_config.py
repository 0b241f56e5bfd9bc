"""The copy of its config that a run saves. mmfood reads it as data, and never runs it."""

import ast
from pathlib import Path

from mmengine.config import Config

from mmfood.data.text import read_text
from mmfood.errors import InputError
from mmfood.files import write_file


def save_run_config(cfg: Config, work_dir: Path, log_dir: Path) -> None:
    """Save it beside the log, and in the work directory unless a file of the user's has its name there."""
    handy_copy = work_dir / Path(cfg.filename or "config.py").name
    earlier_copies = {path.read_bytes() for path in work_dir.glob("*/config.py")}
    text = cfg.pretty_text
    write_file(log_dir / "config.py", text)
    if not handy_copy.exists() or handy_copy.read_bytes() in earlier_copies:
        write_file(handy_copy, text)


def read_run_config(path: Path) -> Config | None:
    """None if the file is gone, or holds anything but plain values."""
    try:
        return Config(dict(map(_assignment, ast.parse(read_text(path)).body)))
    except InputError, SyntaxError, ValueError, TypeError, KeyError, RecursionError:
        return None


def _assignment(statement: ast.stmt) -> tuple[str, object]:
    match statement:
        case ast.Assign([ast.Name(name)], value):
            return name, _value(value)
    raise ValueError("not an assignment")


def _value(node: ast.expr) -> object:
    match node:
        case ast.Call(ast.Name("dict"), [], keywords):
            return {keyword.arg: _value(keyword.value) for keyword in keywords}
        case ast.Call(ast.Name("dict"), [ast.Dict(keys, values)], []):
            return {key and _value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.List(items):
            return [_value(item) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item) for item in items)
    return ast.literal_eval(node)
