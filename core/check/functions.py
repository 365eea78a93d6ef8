"""Local functions: their signatures, and who calls whom."""

from collections import Counter
from collections.abc import Iterator

from onnx import FunctionProto

from onnxlens.core.check.findings import Finding, sentence
from onnxlens.core.check.inference import attribute_names
from onnxlens.core.check.tensor_rules import check_tensor, tensors_of
from onnxlens.core.graph.index import ModelIndex, Scope
from onnxlens.core.graph.text import canonical_domain, text
from onnxlens.core.graph.traversal import nodes_within
from onnxlens.core.operators.usage import check_attributes
from onnxlens.core.wording import quoted

DEEPEST = 100  # calls within calls, as in onnx's checker


def call_order(index: ModelIndex) -> tuple[list[Scope], set[Scope]]:
    """All functions with callers first, and those that lead into recursion or nest too deep."""
    callers: dict[Scope, list[Scope]] = {function: [] for function in index.function_scopes}
    waiting = {}
    for function in callers:
        callees = {callee for node in nodes_within(function) if (callee := node.function)}
        waiting[function] = len(callees)
        for callee in callees:
            callers[callee].append(function)
    order = [function for function in callers if not waiting[function]]
    depth = dict.fromkeys(callers, 1)
    for function in order:
        for caller in callers[function]:
            depth[caller] = max(depth[caller], depth[function] + 1)
            waiting[caller] -= 1
            if not waiting[caller]:
                order.append(caller)
    recursive = [function for function in callers if waiting[function]]
    return recursive + order[::-1], {*recursive, *(function for function in order if depth[function] > DEEPEST)}


def check_functions(index: ModelIndex, refused: set[Scope]) -> Iterator[Finding]:
    for function in index.function_scopes:
        proto = function.proto
        assert isinstance(proto, FunctionProto)
        key = (canonical_domain(proto.domain), text(proto.name), text(proto.overload))
        faults = [
            f"has two attributes named {quoted(name)}"
            for name, n in Counter(attribute_names(function)).items()
            if n > 1
        ]
        faults += [f"gives {quoted(name)} as an output twice" for name, n in Counter(function.outputs).items() if n > 1]
        faults += ["is defined more than once"] * (index.functions[key] is not function)
        faults += ["has no name"] * (not proto.name)
        for fault in faults:
            yield Finding("error", "function-signature", sentence(f"{function.describe()} {fault}."), scope=function)
        yield from _check_defaults(function, proto)
        if any(canonical_domain(each.domain) != text(each.domain) for each in proto.opset_import):
            message = sentence(f"{function.describe()} imports 'ai.onnx', where onnx's checker wants the domain empty.")
            yield Finding("warning", "domain-spelling", message, scope=function, cause="import")
        if function in refused:
            message = sentence(f"{function.describe()} leads to calls that are recursive, or more than {DEEPEST} deep.")
            yield Finding("error", "function-recursion", message, scope=function, cause=index)


def _check_defaults(function: Scope, proto: FunctionProto) -> Iterator[Finding]:
    for default in proto.attribute_proto:
        name = text(default.name)
        faults = [each.text for each in check_attributes(None, [default])]
        if not faults and not default.type:
            faults = [f"attribute {quoted(name)} does not say which type it has."]
        for fault in faults:
            yield Finding("error", "attribute-malformed", sentence(f"{function.describe()}: {fault}"), scope=function)
        for tensor in tensors_of(default):
            yield from check_tensor(function.index.store.tensor(tensor), function, name)
