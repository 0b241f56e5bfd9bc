"""The `mmfood` command. Each module here parses arguments, calls the package and prints.

None imports torch before it runs, so `--help` answers at once.
"""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import mmfood
from mmfood.errors import InputError, has_full_install, require_full_install
from mmfood.memory import keep_freed_memory

COMMANDS = ("demo", "check_data", "train", "test", "predict", "calibrate", "export", "audit")


def run(arguments: Sequence[str]) -> int:
    """Run a command, and give its exit status."""
    parser = argparse.ArgumentParser("mmfood", description=mmfood.__doc__)
    parser.add_argument("--version", action="version", version=mmfood.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"mmfood.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--verbose", action="store_true", help="show mmengine's log instead of its summary")
        command.set_defaults(run=module.run, command=name)
    args = parser.parse_args(arguments)
    try:
        if args.command != "predict":
            require_full_install(f"`mmfood {args.command}`")
        if args.verbose:
            os.environ["MMFOOD_VERBOSE"] = "1"
        if _uses_mmengine(args):
            from mmfood.runtime.terminal import quieten

            quieten()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"(mmcv|mmseg|mmpretrain|mmengine|torch\.utils\.data)\b")
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            return int(args.run(args) or 0)
    except (InputError, OSError) as error:
        if os.environ.get("MMFOOD_DEBUG"):
            raise
        print(f"mmfood: error: {_message(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("mmfood: interrupted. What was finished is kept.", file=sys.stderr)
        return 130


def _uses_mmengine(args: argparse.Namespace) -> bool:
    """Predicting with an exported file must not wait for PyTorch's import."""
    from mmfood.answers.exported import is_exported

    return has_full_install() and not (args.command == "predict" and is_exported(args.checkpoint))


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Files that were already written are intact."
    # A loader's worker process sends its traceback along with the message.
    return str(error).rpartition("InputError: ")[2].strip()


def main(command: str | None = None) -> NoReturn:
    """The entry point of `mmfood`, and with `command` of a script in tools/."""
    if has_full_install():  # It speeds PyTorch up. ONNX Runtime would only need more memory.
        keep_freed_memory()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(run([command, *sys.argv[1:]] if command else sys.argv[1:]))
