"""`onnxlens convert`."""

from typing import Annotated, Literal

import typer

from onnxlens.cli.output import say
from onnxlens.cli.transforming import ExternalData, File, Force, Out, Verify, apply, write
from onnxlens.core.errors import EditError

_KEEP_HELP = "A node, an operator or a block (/encoder/layer.2) that stays in its precision."
_INTERFACE_HELP = "Whether inputs and outputs keep their types. They do, except on the way to fp32."


def command(
    file: File,
    out: Out,
    opset: Annotated[int | None, typer.Option(metavar="N", help="The opset to go up or down to.")] = None,
    precision: Annotated[
        Literal["fp32", "fp16", "bf16", "int8", "int4"] | None, typer.Option(help="int8 and int4 are for weights only.")
    ] = None,
    keep: Annotated[list[str] | None, typer.Option(metavar="NODE", help=_KEEP_HELP)] = None,
    keep_interface: Annotated[
        bool | None, typer.Option("--keep-interface/--convert-interface", help=_INTERFACE_HELP)
    ] = None,
    dynamic: Annotated[str | None, typer.Option(metavar="NAME", help="Free the batch, under this name.")] = None,
    axis: Annotated[int, typer.Option(help="The inputs' axis for --dynamic.")] = 0,
    lower_ir: Annotated[
        bool, typer.Option("--lower-ir", help="With --opset: lower the IR version as far as can be.")
    ] = False,
    float64: Annotated[bool, typer.Option("--float64", help="With --precision: convert float64 values too.")] = False,
    verify: Verify = None,
    external_data: ExternalData = None,
    force: Force = False,
) -> None:
    """Change a model's opset, precision, batch size or storage."""
    from onnxlens.core.document.model import load
    from onnxlens.core.transform.dynamic import freeing
    from onnxlens.core.transform.opset import converting_opset
    from onnxlens.core.transform.precision import converting_precision, find_nodes

    if precision is None and (keep or float64 or keep_interface is not None):
        raise EditError("--keep, --float64 and the interface options need --precision.")
    if lower_ir and opset is None:
        raise EditError("--lower-ir needs --opset.")
    if (opset, precision, dynamic, external_data) == (None,) * 4:
        say("No conversion was asked for, so this only writes the model as binary ONNX.")
    model, reports = load(file), []
    if opset is not None:
        reports.append(apply(model, [converting_opset(opset, lower_ir=lower_ir)], bool(verify)))
    if dynamic is not None:
        reports.append(apply(model, [freeing(dynamic, axis)], verify))
    if precision is not None:
        recipe = converting_precision(precision, find_nodes(model, keep or ()), None, keep_interface, float64)
        reports.append(apply(model, [recipe], verify))
    if opset is not None and (needed := model.opsets.get("", opset)) != opset:
        raise EditError(f"This model needs opset {needed} for {precision}, so it cannot have opset {opset}.")
    write(model, out, external_data, force, "\n".join(reports))
