"""Options that several subcommands take."""

from typing import Annotated

import typer

from onnxlens.core.errors import Error
from onnxlens.core.wording import quoted

Dims = Annotated[list[str] | None, typer.Option("--dim", metavar="NAME=N", help="The size of a named dimension.")]


def pair(option: str, flag: str, form: str) -> tuple[str, str]:
    left, _, right = option.rpartition("=")
    if not (left and right):
        raise Error(f"{flag} takes {form}, not {quoted(option)}.")
    return left, right


def sizes_of(options: list[str] | None) -> dict[str, int]:
    sizes = dict(pair(option, "--dim", "NAME=N") for option in options or ())
    for name, size in sizes.items():
        if not size.isdecimal() or len(size) > 18:
            raise Error(f"--dim takes NAME=N with a whole number, not {quoted(f'{name}={size}')}.")
    return {name: int(size) for name, size in sizes.items()}
