"""What a target makes of one node, and which transform would change its mind."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from onnx import TensorProto, helper

from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import ValueType, type_to_proto
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.schemas import newest_opset, schema_of, schemas
from onnxlens.core.operators.usage import without_shape
from onnxlens.core.progress import Progress
from onnxlens.core.targets.target import UNSURE, Fault, Target, Types, Use
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.expanding import expand, has_definition
from onnxlens.core.transform.opset import OLDEST

TypeOf = Callable[[Scope, str], ValueType]
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
_DEEPEST = 4  # definitions within definitions


class Remedy(NamedTuple):
    kind: Literal["opset", "spell out", "convert nodes", "convert model"]
    to: int = 0  # an opset, or an element type


class Ruling(NamedTuple):
    code: str
    text: str
    remedy: Remedy | None = None


class Judge:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._faults: dict[Use, Fault | None] = {}
        self._rulings: dict[object, tuple[Fault | None, Remedy | None]] = {}

    def rule(self, node: GraphNode, type_of: TypeOf, is_reached: bool) -> Ruling | None:
        schema = schema_of(node)
        if is_constant(node) or not node.op_type or (node.function and not (schema and schema.source == "onnx")):
            return None
        use = self._use(node, type_of)
        if not (fault := self._fault(use)):
            return None
        if use.opset < (node.scope.opset(node.domain) or 0):
            # The opset has a problem of its own, and converting it may cure this one.
            older = schemas.find(node.op_type, node.domain, use.opset)
            may_pass = self._target.is_runtime and fault.code != "target-type"
            if may_pass or not (schema and older and len(older.inputs) == len(schema.inputs)):
                return None
        if fault.code == UNSURE:
            return Ruling(fault.code, fault.text)
        settings = [each.SerializeToString() for each in node.proto.attribute if not node.subgraphs]
        ranks = [None if (shape := type_of(node.scope, name).shape) is None else len(shape) for name in node.inputs]
        if (key := (use, *settings, *ranks)) not in self._rulings:
            fault = self._final_fault(node, type_of, 0)
            self._rulings[key] = fault, self._remedy(node, type_of) if fault and fault.code != UNSURE else None
        fault, remedy = self._rulings[key]
        if fault is None:
            return None
        excuse = self._target.excuse(node) or "it drops the branch, which is never taken" * (not is_reached)
        if fault.lacks_kernel and excuse:
            return Ruling(UNSURE, f"{fault.text} It is not known whether {excuse}.", remedy)
        return Ruling(fault.code, fault.text, remedy)

    def _use(self, node: GraphNode, type_of: TypeOf) -> Use:
        def types(names: tuple[str, ...]) -> Types:
            return tuple(without_shape(type_of(node.scope, name)) if name else None for name in names)

        newest = self._target.opsets.get(node.domain, (1, 2**31))[1]
        opset = min(node.scope.opset(node.domain) or newest, newest)
        names = tuple(text(each.name) for each in node.proto.attribute)
        return Use(node.domain, node.op_type, opset, types(node.inputs), types(node.outputs), names)

    def _fault(self, use: Use) -> Fault | None:
        if use not in self._faults:
            self._faults[use] = self._target.fault(use)
        return self._faults[use]

    def _final_fault(self, node: GraphNode, type_of: TypeOf, depth: int) -> Fault | None:
        """ONNX Runtime puts ONNX's definition in the place of a node that it has no kernel for."""
        use = self._use(node, type_of)
        fault = None if is_constant(node) else self._fault(use)
        if not (fault and fault.lacks_kernel and self._target.spells_out(use)):
            return fault
        if node.subgraphs:  # the definition only runs them
            return None
        draft = _spelled_out(node, type_of, by_onnx=True) if depth < _DEEPEST else None
        if draft is None:
            return Fault(UNSURE, f"{fault.text} It is not known whether it can spell it out.")
        faults = [each for part in draft.nodes() if (each := self._final_fault(part, draft.type_of, depth + 1))]
        if inner := next((each for each in faults if each.code != UNSURE), None):
            more = inner.text.removeprefix(self._target.title)
            return fault._replace(text=f"{fault.text} Spelled out, it fails too: it{more}") if not depth else inner
        return Fault(UNSURE, f"{fault.text} It is not known whether it can spell it out.") if faults else None

    def _remedy(self, node: GraphNode, type_of: TypeOf) -> Remedy | None:
        """One that keeps the numbers comes first, and one that touches only these nodes before a new opset."""
        use = self._use(node, type_of)
        if self._takes_parts(node, type_of):
            return Remedy("spell out")
        oldest, newest = self._target.opsets.get(use.domain, (1, 0))
        opsets = range(max(oldest, 1 if use.domain else OLDEST), min(newest, newest_opset(use.domain) or 0) + 1)
        for opset in sorted(opsets, key=lambda each: abs(each - use.opset)) if self._target.is_runtime else ():
            schema = schemas.find(use.op_type, use.domain, opset)
            if schema and schema.source == "onnx" and not self._fault(use._replace(opset=opset, attributes=())):
                return Remedy("opset", opset)
        if not use.domain and use.opset < OLDEST <= newest:  # the transforms write no older Casts
            return Remedy("opset", max(oldest, OLDEST))
        if has_trait(node, Trait.READS_SHAPE, Trait.KEEPS_TYPES):  # a change of precision leaves it alone
            return None
        present = {each.element for each in (*use.inputs, *use.outputs) if each and each.kind == "tensor"}
        for old, new in ((old, new) for old in _FLOATS if old in present for new in _FLOATS[:3]):
            if not self._fault(use.with_element(old, new)):
                cast = Use("", "Cast", 13, (ValueType("tensor", old),), (ValueType("tensor", new),), ("to",))
                return Remedy("convert model" if self._fault(cast) else "convert nodes", new)
        return None

    def _takes_parts(self, node: GraphNode, type_of: TypeOf) -> bool:
        draft = _spelled_out(node, type_of, by_onnx=False) if has_definition(node) and not node.subgraphs else None
        return draft is not None and not any(self._final_fault(part, draft.type_of, 1) for part in draft.nodes())


def _spelled_out(node: GraphNode, type_of: TypeOf, by_onnx: bool) -> Draft | None:
    """A model of only this node's parts."""
    given = [name for name in dict.fromkeys(node.inputs) if name]
    inputs = [helper.make_value_info(name, type_to_proto(type_of(node.scope, name))) for name in given]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.outputs if name]
    opsets = {domain: node.scope.opset(domain) for domain in ("", node.domain)}
    model = helper.make_model(
        helper.make_graph([copy_of(node.proto)], "parts", inputs, outputs),
        opset_imports=[helper.make_opsetid(domain, opset) for domain, opset in opsets.items() if opset],
    )
    draft = Draft(model, node.scope.index.store, Progress())
    if draft.errors() or not expand(draft, draft.index.main.nodes[0], by_onnx) or draft.errors():
        return None
    return draft
