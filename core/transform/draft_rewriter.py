"""Carries out on a draft what an opset rule asks for."""

from collections.abc import Sequence
from typing import Any

from onnx import AttributeProto, TensorProto

from onnxlens.core.edit.attributes import remove_attribute
from onnxlens.core.edit.dead_code import remove_unread_constants
from onnxlens.core.edit.nodes import insert_node, make_node, set_node_inputs
from onnxlens.core.edit.operands import insert_after, insert_before, set_input
from onnxlens.core.edit.steps import RemoveNode, SetField, Splice
from onnxlens.core.edit.weights import add_constant, put_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode, by_order
from onnxlens.core.graph.text import text
from onnxlens.core.operators.attributes import make_attribute
from onnxlens.core.operators.node_inference import Usage, evaluate
from onnxlens.core.operators.opset_rewriter import STANDARD_OPSET, OpsetRewriter
from onnxlens.core.operators.schema import Schema
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.transform.draft import Draft


class DraftRewriter(OpsetRewriter):
    def __init__(self, draft: Draft, node: GraphNode, origin: Schema, goal: int) -> None:
        super().__init__(node, draft.latest_fact)
        self._draft, self.origin, self.goal = draft, origin, goal
        self.added: list[GraphNode] = []

    def _infer(self, node: GraphNode) -> None:
        """The checker cannot, while the graph's nodes are written for different opsets."""
        draft, scope = self._draft, node.scope
        schema = schemas.find(
            node.op_type, node.domain, self.goal if node.domain == self.node.domain else STANDARD_OPSET
        )
        if schema and not node.subgraphs:
            attributes = tuple(each.SerializeToString() for each in node.proto.attribute)
            facts = tuple(draft.latest_fact(scope, name) if name else None for name in node.inputs)
            outcome = evaluate(Usage(schema, attributes, facts, tuple(map(bool, node.outputs))), self._store)
            for name, fact in zip(node.outputs, outcome.outputs, strict=False):
                if draft.type_of(scope, name).kind == "unknown":
                    draft.interim_facts[scope, name] = fact

    def finish(self) -> None:
        """Once the node is written for the other side: infer the values between it and the nodes behind it."""
        if self.added:
            for node in sorted([self.node, *self.added], key=by_order):
                self._infer(node)

    def _adopt(self, node: GraphNode) -> None:
        self.added.append(node)
        self._draft.origins[node] = self._draft.origin_of(self.node)

    def set(self, name: str, value: Any, kind: int | None = None) -> None:
        self.drop(name)
        end = len(self.node.proto.attribute)
        self._draft.apply(Splice(self.node, "attribute", end, end, [make_attribute(name, value, kind, self._store)]))
        self.follow_node()

    def drop(self, *names: str) -> None:
        for name in filter(self.has, names):
            remove_attribute(self._draft, self.node, name)
            self.follow_node()

    def rename(self, op_type: str) -> None:
        self._draft.apply(SetField(self.node, "op_type", op_type))
        self.follow_node()

    def become(self, op_type: str, *inputs: str | Array, **attributes: Any) -> None:
        self.drop(*self._attributes)
        self.keep_outputs(1)
        self.rename(op_type)
        self._connect(self._named(inputs, f"{self.outputs[0]}_in"))
        for name, value in attributes.items():
            self.set(name, value)
        self.schema = self.other

    def feed(self, position: int, value: str | Array, role: str = "") -> None:
        set_input(self._draft, self.node, position, value, role)
        remove_unread_constants(self._draft, self.node.scope, [self.input(position)])
        self.follow_node()

    def keep_inputs(self, *positions: int) -> None:
        names = [self.input(position) for position in positions]
        while names and not names[-1]:
            names.pop()
        self._connect(names)

    def _connect(self, names: list[str]) -> None:
        set_node_inputs(self._draft, self.node, names)
        remove_unread_constants(self._draft, self.node.scope, self.inputs)
        self.follow_node()

    def keep_outputs(self, count: int) -> None:
        if self.outputs[count:]:
            self._draft.apply(Splice(self.node, "output", count, len(self.outputs), []))
            self.follow_node()

    def before(self, op_type: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        draft, scope = self._draft, self.node.scope
        if output:
            proto = make_node(draft, op_type, self._named(inputs, f"{output}_in"), [output], **attributes)
            insert_node(draft, scope, scope.position(self.node), proto)
        else:
            output = insert_before(draft, self.node, op_type, *inputs, **attributes)
        self._adopt(scope.producers[output][0])
        if (domain := self.node.domain) and schemas.find(op_type, domain, self.goal):
            draft.apply(SetField(self.added[-1], "domain", domain))
        self._infer(self.added[-1])
        return output

    def hand_over(self, *names: str) -> None:
        renamed = {name: output for name, output in zip(names, self.outputs, strict=False) if output}
        self._draft.apply(RemoveNode(self.node))
        for node in self.added:
            if renamed.keys() & set(node.inputs):
                set_node_inputs(self._draft, node, [renamed.get(name, name) for name in node.inputs])
            if output := renamed.get(node.outputs[0]):
                self._draft.apply(Splice(node, "output", 0, 1, [output]))

    def after(self, op_type: str, *inputs: str | Array, position: int = 0, **attributes: Any) -> None:
        names = self._named(inputs, f"{self.outputs[position]}_bound")
        self._adopt(insert_after(self._draft, self.node, op_type, *names, position=position, **attributes))
        self.follow_node()

    def _named(self, inputs: Sequence[str | Array], stem: str) -> list[str]:
        return [x if isinstance(x, str) else add_constant(self._draft, self.node.scope, stem, x) for x in inputs]

    def pass_on(self, name: str, position: int) -> bool:
        found = self.node.attribute(name)
        if found is None or not found.ref_attr_name or found.type != AttributeProto.INTS:
            return False
        output = self._draft.new_value_name(self.node.scope, f"{self.node.outputs[0]}_{name}")
        proto = make_node(self._draft, "Constant", [], [output])
        proto.attribute.add(name="value_ints", type=found.type, ref_attr_name=text(found.ref_attr_name))
        insert_node(self._draft, self.node.scope, 0, proto)
        self.drop(name)
        self.feed(position, output)
        return True

    def store(self, tensor: TensorProto) -> None:
        self._draft.apply(RemoveNode(self.node))
        put_constant(self._draft, self.node.scope, self.outputs[0], tensor)

    def note(self, sentence: str) -> None:
        self._draft.note(sentence)
