"""`onnxlens simplify`."""

from typing import Annotated

import typer

from onnxlens.cli.options import pair
from onnxlens.cli.transforming import ExternalData, File, Force, Out, Verify, apply, write
from onnxlens.core.errors import EditError
from onnxlens.core.wording import quoted

_DIM_HELP = "Fix a dimension first. An input's name takes a whole shape, as in x=1,3,224,224."
_ADD_HELP = "tanh_gelu, functions, defaults or shapes."
_SKIP_HELP = "constants, branches, noops, patterns, common, duplicates or dead."


def command(
    file: File,
    out: Out,
    dims: Annotated[list[str] | None, typer.Option("--dim", metavar="NAME=N", help=_DIM_HELP)] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="PASS", help=_SKIP_HELP)] = None,
    add: Annotated[list[str] | None, typer.Option(metavar="PASS", help=_ADD_HELP)] = None,
    max_growth: Annotated[int | None, typer.Option(metavar="BYTES", help="The most that one folded node adds.")] = None,
    verify: Verify = False,
    external_data: ExternalData = None,
    force: Force = False,
) -> None:
    """Fold constants, fuse patterns and remove what is not needed."""
    sizes = dict(map(_size, dims or ()))

    from onnxlens.core.document.model import load
    from onnxlens.core.transform.dimensions import freezing
    from onnxlens.core.transform.simplify import MAX_GROWTH, choose_passes, simplifying

    recipes = [freezing(sizes)] if sizes else []
    recipes.append(
        simplifying(choose_passes(None, add or (), skip or ()), MAX_GROWTH if max_growth is None else max_growth)
    )
    model = load(file)
    write(model, out, external_data, force, apply(model, recipes, verify))


def _size(option: str) -> tuple[str, int | list[int]]:
    name, text = pair(option, "--dim", "NAME=N")
    parts = [part.strip() for part in text.removesuffix(",").split(",")]
    if not all(part.isdecimal() for part in parts):
        raise EditError(f"--dim takes NAME=N with a whole number, not {quoted(option)}.")
    return name, list(map(int, parts)) if "," in text else int(parts[0])
