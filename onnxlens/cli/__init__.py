"""The command line. Each subcommand is the function `command` of the module with its name, which imports late."""

import importlib
import sys
from collections.abc import Sequence

import typer

from onnxlens.cli.output import FAILED, say
from onnxlens.core.errors import Error

_SUBCOMMANDS = ("open", "info", "check", "render", "run", "ops")
_OWN_OPTIONS = ("--help", "-h", "--install-completion", "--show-completion")


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or words[0] not in (*_SUBCOMMANDS, *_OWN_OPTIONS):
        words.insert(0, "open")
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
        return finished.code if isinstance(finished.code, int) else 0
    except Error as error:
        say(str(error))
        return FAILED
    return 0
