"""`onnxlens check`."""

from pathlib import Path
from typing import Annotated

import typer

from onnxlens.cli.checking import list_problems


def command(
    file: Annotated[Path, typer.Argument(help="The model to check.", show_default=False)],
    target: Annotated[
        str | None,
        typer.Option(
            help="Add what this would object to: a release such as onnxruntime-1.16, onnxruntime for the installed "
            "one, or a .toml file.",
            show_default=False,
        ),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List a model's errors and warnings. Exits with 1 if it has errors."""
    raise typer.Exit(list_problems(file, target, json))
