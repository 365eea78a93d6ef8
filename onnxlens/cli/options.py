"""Options that several subcommands take."""

from typing import Annotated

import typer

from onnxlens.core.errors import Error
from onnxlens.core.wording import quoted

Dims = Annotated[list[str] | None, typer.Option("--dim", metavar="NAME=N", help="The size of a named dimension.")]


def pairs_of(options: list[str] | None, usage: str) -> dict[str, str]:
    found = {}
    for option in options or ():
        name, _, value = option.rpartition("=")
        if not (name and value):
            raise Error(f"{usage}, not {quoted(option)}.")
        found[name] = value
    return found


def sizes_of(options: list[str] | None) -> dict[str, int]:
    usage = "--dim takes NAME=N with a whole number"
    sizes = pairs_of(options, usage)
    for name, size in sizes.items():
        if not size.isdecimal() or len(size) > 18:
            raise Error(f"{usage}, not {quoted(f'{name}={size}')}.")
    return {name: int(size) for name, size in sizes.items()}
