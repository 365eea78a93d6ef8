"""ONNX Runtime as a target. It checks a node against its own schema, and then looks for a kernel."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from onnx import FunctionProto, TensorProto, defs

from onnxlens.core.check.findings import Finding
from onnxlens.core.engines.runtime import short_provider
from onnxlens.core.engines.worker import CPU
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.operators.record import Trait, has_trait, operator_named
from onnxlens.core.operators.schemas import STANDARD_DOMAINS, schemas
from onnxlens.core.operators.usage import parse_type
from onnxlens.core.targets.tables import Table
from onnxlens.core.targets.target import UNSURE, Fault, Target, Use
from onnxlens.core.wording import count, listing, one_line, quoted

# The model's own errors that it always refuses, and those that it puts right by itself.
_FATAL = {
    *("undefined-input", "undefined-output", "cycle", "ir-version", "unknown-operator", "input-count", "output-count"),
    *("attribute-missing", "attribute-unknown", "subgraph-signature", "type-constraint"),
}
_CASTS_FROM = 6  # before this opset, the Casts that it inserts are not valid
_UNREADABLE = ("missing-data", "short-data")
_HARMLESS = ("node-order", "missing-opset")


class _Row(NamedTuple):
    inputs: list[str]  # the key of each one's type
    outputs: list[str]
    most_inputs: int
    is_deprecated: bool
    attributes: list[str]
    types: dict[str, str]  # by key
    kernels: list[dict[str, str]]

    def operands(self, use: Use) -> Iterator[tuple[str, ValueType]]:
        for keys, types in ((self.inputs, use.inputs), (self.outputs, use.outputs)):
            for position, given in enumerate(types if keys else ()):
                if given:
                    yield keys[min(position, len(keys) - 1)], given


@cache
def _types(names: str) -> frozenset[ValueType]:
    return frozenset(map(parse_type, names.split()))


class RuntimeTarget(Target):
    def __init__(self, title: str, table: Table, provider: str = CPU, optimises: bool = True) -> None:
        opsets = {domain: (1, newest) for domain, newest in table["opsets"].items()}
        super().__init__(title, table["ir_version"], opsets, is_runtime=True)
        self._provider, self._optimises, self._mixes_opsets = provider, optimises, table["mixes_opsets"]
        if provider != CPU:
            name = short_provider(provider)
            self.caveat = f"It is not known whether {name} can prepare the nodes that it takes. Profile to try it."
        self._rows: dict[tuple[str, str], dict[int, _Row]] = {}
        for key, row in table["operators"].items():
            domain, name, since = key.split(":")
            self._rows.setdefault((domain, name), {})[int(since)] = _Row(*row)

    def fault(self, use: Use) -> Fault | None:
        versions = self._rows.get((use.domain, use.op_type), {})
        since = max((each for each in versions if each <= use.opset), default=None)
        operator = one_line(use.operator, 120)
        if since is None:
            when = f" before opset {min(versions)}" if versions else ""
            is_foreign = use.domain not in (*STANDARD_DOMAINS, "com.microsoft")
            advice = ", unless a library registers one" * is_foreign
            return Fault("target-operator", f"{self.title} has no {operator}{when}{advice}.")
        row = versions[since]
        if row.is_deprecated:
            return Fault("target-operator", f"{self.title} refuses {operator} from opset {since} on.")
        return self._against_schema(use, row) or self._against_kernels(use, row, since)

    def _against_schema(self, use: Use, row: _Row) -> Fault | None:
        subject = f"in {self.title}, {use.operator}"
        if len(use.inputs) > row.most_inputs:
            return Fault("target-operator", f"{subject} takes at most {count(row.most_inputs, 'input')}.")
        for key, given in row.operands(use):
            allowed = _types(row.types.get(key, key))
            if given is not UNKNOWN and given not in allowed and UNKNOWN not in allowed:
                return Fault("target-type", f"{subject} does not take {given}.")
        schema = schemas.find(use.op_type, use.domain, use.opset)
        is_open = Trait.OPEN_ATTRIBUTES in operator_named(use.domain, use.op_type).traits
        for name in use.attributes:
            if name not in row.attributes and schema and name in schema.attributes and not is_open:
                return Fault("target-operator", f"{subject} has no attribute {quoted(name)}.")
        return None

    def _against_kernels(self, use: Use, row: _Row, since: int) -> Fault | None:
        def fitting(use: Use) -> Iterator[dict[str, ValueType]]:
            bound = dict(reversed([*row.operands(use)]))  # a kernel is chosen by the first operand of each key
            for kernel in row.kernels:
                asked = {key: bound[key] for key in kernel if key in bound}
                if all(given is UNKNOWN or given in _types(kernel[key]) for key, given in asked.items()):
                    yield asked

        matches = [*fitting(use)]
        if not matches and self._mixes_opsets and len(definitions := _definitions(use)) > 1 and self.spells_out(use):
            flaw = f"and spells it out as for opset {definitions[0]}, which is wrong from {definitions[1]} on"
            return Fault("target-type", f"{self.title} has no kernel for {use.operator} on {use.inputs[0]}, {flaw}.")
        if not matches and (use.domain or use.opset >= _CASTS_FROM):  # it computes float16 in float32, between Casts
            matches = [*fitting(use.with_element(TensorProto.FLOAT16, TensorProto.FLOAT))]
        if any(UNKNOWN not in each.values() for each in matches):
            return None
        if matches:
            doubt = f"it is not known whether {self.title} has a kernel for it, since its types are not known."
            return Fault(UNSURE, doubt)
        bound = dict(reversed([*row.operands(use)]))
        keys = [key for key in row.types if key in bound and any(key in kernel for kernel in row.kernels)]
        taken = {key: {t for kernel in row.kernels for t in _types(kernel.get(key, row.types[key]))} for key in keys}
        lacking = next((key for key in keys if bound[key] is not UNKNOWN and bound[key] not in taken[key]), None)
        if not row.kernels:
            code, lack = "target-operator", f"version {since} of {use.operator}"
        elif lacking:
            others = listing(sorted(map(str, taken[lacking])), 6)
            code, lack = "target-type", f"{use.operator} on {bound[lacking]}, only on {others}"
        else:
            code, lack = "target-type", f"{use.operator} on {listing([str(bound[key]) for key in keys])} together"
        text = f"{self.title} has no kernel for {lack}."
        if Trait.RUNTIME_DEFINES in operator_named(use.domain, use.op_type).traits and not self.spells_out(use):
            return Fault(UNSURE, f"{text} It is not known whether it can spell it out.")
        return Fault(code, text, lacks_kernel=True)

    def spells_out(self, use: Use) -> bool:
        if not (definitions := _definitions(use)):
            return False
        schema: Any = defs.get_schema(use.op_type, use.opset, use.domain)
        if self._mixes_opsets:  # it asks for the definition that came with the operator
            return bool(definitions[0] <= schema.since_version)
        if schema.has_context_dependent_function or use.domain:
            return True
        # A fixed definition holds only until one of its parts gets a new version.
        parts = FunctionProto.FromString(schema.get_function_with_opset_version(definitions[-1])).node
        return all(defs.get_schema(each.op_type, use.opset).since_version <= definitions[-1] for each in parts)

    def excuse(self, node: GraphNode) -> str:
        if self._provider != CPU:
            return f"{short_provider(self._provider)} takes the node in another way"
        return "its optimiser removes the node" * (self._optimises and _may_go(node))

    def refuses(self, error: Finding) -> bool | None:
        scope = error.node.scope if error.node else error.scope
        if error.code in _HARMLESS:
            return False if scope and scope.index.proto.opset_import else None
        if scope and scope.root.is_function:  # it looks only at the functions that are called
            return None
        is_read = scope is not None and error.value in scope.consumers
        return True if error.code in _FATAL or (error.code in _UNREADABLE and is_read) else None


def _definitions(use: Use) -> list[int]:
    """The opsets, up to the node's, for which ONNX writes its operator in others."""
    if not defs.has(use.op_type, use.opset, use.domain):
        return []
    schema: Any = defs.get_schema(use.op_type, use.opset, use.domain)
    opsets = {*schema.function_opset_versions, *schema.context_dependent_function_opset_versions}
    return sorted(each for each in opsets if each <= use.opset)


def _may_go(node: GraphNode) -> bool:
    if any(name in node.scope.outputs for name in node.outputs):
        return False
    readers = [reader for name in node.outputs for reader in node.scope.consumers.get(name, ())]
    is_absorbed = all(has_trait(each, Trait.READS_SHAPE) or _may_merge(node, each) for each in readers)
    return has_trait(node, Trait.MAY_IDLE) or (bool(readers) and is_absorbed)


def _may_merge(node: GraphNode, reader: GraphNode) -> bool:
    """Its basic optimisations come before it looks for kernels."""
    if has_trait(node, Trait.CLAMPS):
        return has_trait(reader, Trait.CLAMPS, Trait.QUANTISER) and not has_trait(reader, Trait.DEQUANTISES)
    return has_trait(node, Trait.CASTS) and has_trait(reader, Trait.CASTS)
