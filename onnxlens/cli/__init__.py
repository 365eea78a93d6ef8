"""The command line. Each subcommand is the function `command` of the module with its name, which imports late."""

import gc
import importlib
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from onnxlens.cli.output import FAILED, say
from onnxlens.core.errors import Error
from onnxlens.core.wording import quoted

_SUBCOMMANDS = (
    "open",
    "info",
    "check",
    "render",
    "run",
    "extract",
    "simplify",
    "replace",
    "convert",
    "merge",
    "diff",
    "cost",
    "profile",
    "ops",
    "register",
)
_OWN_OPTIONS = ("--help", "-h", "--install-completion", "--show-completion")


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:  # the process is ours, and a large graph is millions of objects that all stay
        gc.set_threshold(50_000, 3, 300)
    try:
        code = _dispatch(words)
        if sys.stdout:  # a desktop launcher on Windows gives none
            sys.stdout.flush()
        return code
    except BrokenPipeError:  # the reader has had enough, as `head` does, and Python would try again as it ends
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Error as error:
        say(str(error))
    except OSError as error:  # such as a full disk under the output
        say(f"{error.strerror or error}.")
    except Exception:  # Python would exit with 1, which here means 'differ' or 'has errors'
        traceback.print_exc()
    return FAILED


def _dispatch(words: list[str]) -> int:
    if "_ONNXLENS_COMPLETE" in os.environ:  # the shell asks, with no arguments
        return _parse_and_run(["--help"])
    if words and (words[0] in _SUBCOMMANDS or any(word.startswith("-") for word in words)):
        return _parse_and_run(words if words[0] in (*_SUBCOMMANDS, *_OWN_OPTIONS) else ["open", *words])
    return _open(words)


def _open(files: list[str]) -> int:
    """Without the option parser, which takes a tenth of the time to the first picture."""
    if files and not Path(files[0]).exists() and not Path(files[0]).suffix:
        import difflib

        if close := difflib.get_close_matches(files[0], _SUBCOMMANDS, 1):
            raise Error(f"There is no file or subcommand {quoted(files[0])}. Did you mean {close[0]}?")
    from onnxlens._faces import require_qt

    require_qt()
    from onnxlens.viewer.app import show_window

    show_window(files)
    return 0


def _parse_and_run(words: list[str]) -> int:
    import typer

    app = typer.Typer(
        help="View, edit and debug ONNX models. `onnxlens [FILE]...` opens the desktop app.",
        context_settings={"help_option_names": ["--help", "-h"]},
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)  # keeps the subcommand's name on the line when only one is loaded
    for name in [words[0]] if words[0] in _SUBCOMMANDS else _SUBCOMMANDS:
        app.command(name)(importlib.import_module(f"onnxlens.cli.{name}").command)
    try:
        app(words, prog_name="onnxlens")
    except SystemExit as finished:
        if isinstance(finished.__context__, BrokenPipeError):  # for which typer exits with 1
            raise finished.__context__ from None
        return finished.code if isinstance(finished.code, int) else 0
    return 0
