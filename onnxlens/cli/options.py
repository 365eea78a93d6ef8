"""Options that several subcommands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onnxlens.core.errors import Error, RunError
from onnxlens.core.wording import quoted

if TYPE_CHECKING:
    from onnxlens.core.document.model import Model
    from onnxlens.core.files.arrays import ImageOptions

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


def given_inputs(model: "Model", options: list[str] | None, image: "ImageOptions") -> dict[str, Any]:
    """The values of all `--input` options."""
    given: dict[str, Any] = {}
    for option in options or ():
        found = _read_inputs(model, option, image)
        if repeated := given.keys() & found.keys():
            raise RunError(f"Input {quoted(min(repeated))} is given twice.")
        given |= found
    return given


def _read_inputs(model: "Model", option: str, image: "ImageOptions") -> dict[str, Any]:
    from onnxlens.core.document.model import document_of
    from onnxlens.core.files.arrays import read_named, read_value
    from onnxlens.core.inputs.request import expected_type

    document = document_of(model)
    main, required = document.index.main, [value.name for value in model.inputs]
    if "=" in option and not Path(option).exists():
        name = max(
            (each for each in main.inputs if option.startswith(f"{each}=")), key=len, default=option.partition("=")[0]
        )
        return {name: read_value(option[len(name) + 1 :], expected_type(document, main, name), name=name, image=image)}
    if len(required) == 1 and not Path(option).is_dir():
        return {required[0]: read_value(option, main.declared_type(required[0]), name=required[0], image=image)}
    return read_named(option, {name: main.declared_type(name) for name in [*required, *main.inputs]})
