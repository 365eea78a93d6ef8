"""Rules on the model's header, and on a graph as a whole."""

from collections import Counter
from collections.abc import Iterator

import onnx

from onnxlens.core.check.findings import Finding, Fix, sentence
from onnxlens.core.check.tensor_rules import bad_text, has_bad_text
from onnxlens.core.edit.header import import_domain, set_graph_field, set_model_field
from onnxlens.core.graph.index import ModelIndex, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.operators.schemas import newest_opset
from onnxlens.core.wording import quoted

_LISTS = ("node", "input", "output", "value_info", "initializer", "sparse_initializer")


def check_header(index: ModelIndex) -> Iterator[Finding]:
    proto, version = index.proto, index.proto.ir_version
    if version <= 0 or (version < 3 and proto.opset_import):
        needed = max(4, onnx.helper.find_min_ir_version_for(list(proto.opset_import), ignore_unknown=True))
        fix = Fix(f"Set the IR version to {needed}", lambda history: set_model_field(history, "ir_version", needed))
        if version <= 0:
            yield Finding("error", "ir-version", f"The model's IR version is {version or 'not set'}.", fix=fix)
        else:
            yield Finding(
                "warning", "ir-version", f"The model imports opsets, which IR version {version} cannot.", fix=fix
            )
    elif version > onnx.IR_VERSION:
        yield Finding(
            "warning", "ir-version", f"IR version {version} is newer than the installed onnx's {onnx.IR_VERSION}."
        )
    if not index.opsets and not index.main.nodes:  # with nodes, they report it
        fix = Fix("Add the opset import", lambda history: import_domain(history, index.main, ""))
        yield Finding("error", "missing-opset", "The model imports no opset.", fix=fix)
    for domain, opset in index.opsets.items():
        newest = newest_opset(domain)
        subject = f"The model imports opset {opset} of {quoted(domain or 'ai.onnx')}"
        if not (0 if newest is None else 1) <= opset < 2**31:
            yield Finding("error", "opset-version", f"{subject}, which is not a version.")
        elif newest is not None and opset > newest:
            yield Finding("warning", "opset-version", f"{subject}, and the installed onnx knows only up to {newest}.")
    for key, times in Counter(text(entry.key) for entry in proto.metadata_props).items():
        if times > 1:
            yield Finding("warning", "duplicate-metadata", f"The metadata has the key {quoted(key)} {times} times.")
    if has_bad_text(proto, "graph", "functions"):
        yield bad_text("the model's header")


def check_scope(scope: Scope) -> list[Finding]:
    found = []

    def add(code: str, fault: str, fix: Fix | None = None, error: bool = True) -> None:
        message = sentence(f"{scope.describe()} {fault}.")
        found.append(Finding("error" if error else "warning", code, message, scope.owner, scope, fix=fix))

    if scope is scope.index.main:
        if not scope.nodes and not (scope.outputs and all(map(scope.defines, scope.outputs))):
            add("no-nodes", "has no nodes")
        if not scope.outputs:
            add("no-outputs", "has no outputs")
    if not scope.proto.name and not scope.is_function:
        fix = Fix("Name the graph", lambda history: set_graph_field(history, scope, "name", scope.label or "main"))
        add("unnamed-graph", "has no name, which onnx's checker requires", fix, error=False)
    if has_bad_text(scope.proto, *_LISTS):
        found.append(bad_text(scope.describe(), scope.owner, scope))
    return found
