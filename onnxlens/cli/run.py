"""`onnxlens run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from onnxlens.cli.output import progress_bar, say, show_table
from onnxlens.core.errors import RunError, SaveError
from onnxlens.core.wording import one_line, quoted

if TYPE_CHECKING:
    from onnxlens.core.document.model import Model
    from onnxlens.core.files.arrays import ImageOptions

_INPUT_HELP = "A .npy, .npz, .pb, .json, .csv or image file. Without NAME, also a test-data folder. Others are sampled."


def command(
    file: Annotated[Path, typer.Argument(help="The model.")],
    inputs: Annotated[list[str] | None, typer.Option("--input", metavar="NAME=FILE", help=_INPUT_HELP)] = None,
    dims: Annotated[list[str] | None, typer.Option("--dim", metavar="NAME=N", help="A size for the samples.")] = None,
    outputs: Annotated[
        list[str] | None, typer.Option("--output", metavar="VALUE", help="Any value to compute.")
    ] = None,
    out: Annotated[Path | None, typer.Option("-o", metavar="OUT.npz", help="Save the results.")] = None,
    seed: Annotated[int, typer.Option(help="Of the samples and of random operators.")] = 0,
    engine: Annotated[Literal["numpy", "onnxruntime"], typer.Option(help="Where to run.")] = "numpy",
    layout: Annotated[Literal["auto", "nchw", "nhwc"], typer.Option(help="Of images.")] = "auto",
    normalize: Annotated[
        Literal["auto", "none", "unit", "signed", "imagenet"],
        typer.Option(help="Of images: 0 to 255, 0 to 1, -1 to 1, or by ImageNet's statistics."),
    ] = "auto",
    bgr: Annotated[bool, typer.Option("--bgr", help="Put an image's blue channel first.")] = False,
) -> None:
    """Run a model, and summarise or save its outputs."""
    from onnxlens.core.debug.running import missing_inputs, run
    from onnxlens.core.debug.samples import complete_inputs
    from onnxlens.core.document.model import load
    from onnxlens.core.files.arrays import ImageOptions, write_named

    if out is not None and out.suffix.lower() != ".npz":
        raise SaveError(f"{quoted(str(out))} cannot be written: its name must end in .npz.")
    sizes = dict(map(_dimension, dims or ()))
    model = load(file)
    given: dict[str, Any] = {}
    for option in inputs or ():
        found = _read_inputs(model, option, ImageOptions(layout, normalize, bgr))
        if repeated := given.keys() & found.keys():
            raise RunError(f"Input {quoted(min(repeated))} is given twice.")
        given |= found
    wanted = {*given, *missing_inputs(model, given, outputs or None)}
    values = {name: value for name, value in complete_inputs(model, given, sizes, seed).items() if name in wanted}
    if sampled := [quoted(name) for name in values if name not in given]:
        say(f"Sampled {', '.join(sampled[:6])}{f' and {len(sampled) - 6} more' if sampled[6:] else ''}.")
    with progress_bar("Running") as progress:
        results = run(model, values, outputs or None, seed=seed, engine=engine, progress=progress)
    if out is not None:
        write_named(out, results)
    show_table([_summary(name, value) for name, value in results.items()], ("Value", "Type", "Contents"))


def _dimension(option: str) -> tuple[str, int]:
    name, _, size = option.rpartition("=")
    if not (name and size.isdecimal()):
        raise RunError(f"--dim takes NAME=N with a whole number, not {quoted(option)}.")
    return name, int(size)


def _read_inputs(model: "Model", option: str, image: "ImageOptions") -> dict[str, Any]:
    from onnxlens.core.debug.request import expected_type
    from onnxlens.core.document.model import document_of
    from onnxlens.core.files.arrays import read_named, read_value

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


def _summary(name: str, value: Any) -> tuple[str, str, str]:
    import numpy as np

    from onnxlens.core.run.values import describe_value

    if not isinstance(value, np.ndarray):
        return name, describe_value(value), ""
    if value.size <= 4 or value.dtype.kind in "Oc":
        return (
            name,
            describe_value(value),
            one_line(", ".join(map(str, value.flat[:4])), 100) + ", …" * (value.size > 4),
        )
    numbers = value.astype(np.float64)
    finite = numbers[np.isfinite(numbers)]
    parts = [f"min {finite.min():.6g}, mean {finite.mean():.6g}, max {finite.max():.6g}"] if finite.size else []
    parts += [
        f"{found:,} {kind}" for kind, test in (("NaN", np.isnan), ("inf", np.isinf)) if (found := test(numbers).sum())
    ]
    return name, describe_value(value), ", ".join(parts)
