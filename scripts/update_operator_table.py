"""Writes docs/operators.md from the kernel registry."""

import itertools
from pathlib import Path

from onnx import defs

from onnxlens.core.operators.families.kernel_helpers import borrowed
from onnxlens.core.operators.families.training import TRAINING
from onnxlens.core.operators.record import records
from onnxlens.core.run.planner import has_function
from onnxlens.core.run.registry import KernelRegistry, find_kernel

HEAD = """# Operators

What the [interpreter](running.md) runs. `scripts/update_operator_table.py` writes this page from the kernel registry.
Any other operator is refused by name, unless you [add a kernel](custom-operators.md#kernels).

| Computed by | Meaning |
|---|---|
| our kernel | NumPy code in `core/operators/families` |
| its ONNX function | Our scheduler and kernels run the function that ONNX defines the operator as |
| onnx's reference code | Borrowed from `onnx.reference`, at the opsets that conformance cases cover |

Kernels are tested from opset 6 on. A mode or input that a kernel lacks is an error that names it.
"""


def source(domain: str, op_type: str, opset: int) -> str | None:
    kernel = find_kernel(KernelRegistry(), domain, op_type, opset)
    if kernel is None:
        return "its ONNX function" if has_function(domain, op_type, opset) else None
    is_borrowed = kernel.bind is borrowed or domain == TRAINING  # the optimisers wrap it
    return "onnx's reference code" if is_borrowed else "our kernel"


def page() -> str:
    newest = {"": defs.onnx_opset_version(), "ai.onnx.ml": defs.onnx_ml_opset_version()}
    built_in = [key for key, record in records().items() if record.family]
    known = {*built_in, *((schema.domain, schema.name) for schema in defs.get_all_schemas())}
    lines = [HEAD]
    for domain, operators in itertools.groupby(sorted(known), lambda key: key[0]):
        lines += [f"## {domain or 'ai.onnx'}\n", "| Operator | Opsets | Computed by |", "|---|---|---|"]
        for _, name in operators:
            served = {opset: source(domain, name, opset) for opset in range(1, newest.get(domain, 1) + 1)}
            for how, run in itertools.groupby(served, served.get):
                first, *others = run
                if how:
                    lines.append(f"| {name} | {f'{first}–{others[-1]}' if others else first} | {how} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/operators.md").write_text(page(), encoding="utf-8")
