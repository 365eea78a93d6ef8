"""The dialogs for opsets and precision."""

from onnx import TensorProto

from onnxlens.core.errors import EditError
from onnxlens.core.operators.schemas import newest_opset
from onnxlens.core.transform.opset import OLDEST, converting_opset
from onnxlens.core.transform.precision import PRECISIONS, converting_precision
from onnxlens.core.transform.proposal import Recipe
from onnxlens.core.transform.verifying import HALVES
from onnxlens.core.wording import count
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import Answers
from onnxlens.core.workbench.features.transforms.launching import check, launch, open_transform
from onnxlens.core.workbench.forms import Field, Section

_MEANINGS = {
    "fp32": "Half precision and quantised weights go back to float32",
    "fp16": "Half the size. Constants past ±65,504 are clamped",
    "bf16": "Half the size, with the range of float32 and fewer digits",
    "int8": "Weights only: a quarter of the size, with a scale for each channel",
    "int4": "Weights only: about a sixth of the size, in blocks of 32",
}
_WHICH = ("All nodes", "All but the selection", "Only the selection")


def open_convert_opset(bench: Workbench) -> None:
    current = bench.document.index.opsets.get("", 0)
    choices = [str(each) for each in range(newest_opset("") or OLDEST, OLDEST - 1, -1)]
    fields = [Field("opset", "Opset", str(max(current, OLDEST)), "choice", f"It is {current} now", choices=choices)]
    fields.append(check("lower_ir", "Lower the IR version", True, "As far as the model allows, for older runtimes"))

    def recipes(answers: Answers) -> list[Recipe]:
        if int(answers["opset"]) == current and not answers["lower_ir"]:
            raise EditError(f"The model has opset {current} already.")
        return [converting_opset(int(answers["opset"]), lower_ir=bool(answers["lower_ir"]))]

    subtitle = "Up or down, in subgraphs and functions too"
    open_transform(bench, "Convert the opset", subtitle, lambda _: [Section("", fields)], "Convert", recipes)


def open_convert_precision(bench: Workbench) -> None:
    selected = bench.selection.nodes
    is_half = any(tensor.data_type in HALVES for tensor in bench.document.index.main.initializers.items)
    main = bench.document.index.main
    has_doubles = any(
        main.declared_type(name).element == TensorProto.DOUBLE for name in (*main.inputs, *main.initializers)
    )
    first = "fp32" if is_half or has_doubles else "fp16"

    def sections(answers: Answers) -> list[Section]:
        chosen = answers.get("precision", first)
        fields = [Field("precision", "Precision", chosen, "choice", _MEANINGS[chosen], choices=list(PRECISIONS))]
        if selected:
            detail = f"{count(len(selected), 'node')} selected"
            fields.append(Field("which", "Convert", _WHICH[0], "choice", detail, choices=_WHICH))
        if chosen in ("fp16", "bf16"):
            fields.append(check("interface", "Keep interface", True, "Inputs and outputs keep their types"))
        if has_doubles and chosen.startswith(("fp", "bf")):
            fields.append(check("float64", "Convert float64 too", True, "Few runtimes have kernels for it"))
        return [Section("", fields)]

    def recipes(answers: Answers) -> list[Recipe]:
        precision, which = answers["precision"], _WHICH.index(answers.get("which", _WHICH[0]))
        keep_interface = bool(answers["interface"]) if precision in ("fp16", "bf16") else None
        only = selected if which == 2 else None
        return [
            converting_precision(
                precision, selected if which == 1 else (), only, keep_interface, bool(answers.get("float64"))
            )
        ]

    subtitle = "The report gives the size and the error"
    open_transform(bench, "Convert the precision", subtitle, sections, "Convert", recipes, runs=True)


def keep_in_fp32(bench: Workbench) -> None:
    launch(bench, [converting_precision("fp32", nodes=bench.selection.nodes)], verify=None)
