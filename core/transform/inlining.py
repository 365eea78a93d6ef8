"""Putting a function's body, or one branch of an If, in the place of its node."""

from onnx import FunctionProto, GraphProto, NodeProto, helper

from onnxlens.core.edit.dead_code import remove_unused_functions
from onnxlens.core.edit.declarations import append_entry
from onnxlens.core.edit.header import set_opset
from onnxlens.core.edit.nodes import insert_node, name_stem
from onnxlens.core.edit.steps import RemoveNode
from onnxlens.core.edit.weights import put_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.protos import bind_attributes, copy_of, defined_in, rename_in
from onnxlens.core.graph.text import canonical_domain, text, texts
from onnxlens.core.graph.traversal import nodes_in, nodes_within
from onnxlens.core.operators.schemas import schema_of, schemas
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.report import TransformError


def inline_functions(draft: Draft) -> None:
    while calls := [node for node in nodes_within(draft.index.main) if node.function]:
        for node in calls:
            if node.alive:
                inline_call(draft, node)
    draft.changes["Unused functions removed"] += remove_unused_functions(draft)


def inline_call(draft: Draft, call: GraphNode) -> list[GraphNode]:
    function = call.function
    assert function is not None and isinstance(function.proto, FunctionProto)
    _import_opsets(draft, call, function)
    draft.changes["Function calls inlined"] += 1
    return inline_body(draft, call, function.proto)


def _import_opsets(draft: Draft, call: GraphNode, function: Scope) -> None:
    assert isinstance(function.proto, FunctionProto)
    for entry in function.proto.opset_import:
        for root in dict.fromkeys([draft.index.main, call.scope.root]):
            if root.opset(canonical_domain(entry.domain)) is None:
                set_opset(draft, text(entry.domain), entry.version, root)
    for node in nodes_within(function):
        if schema_of(node) is not schemas.find(node.op_type, node.domain, call.scope.opset(node.domain)):
            raise TransformError(
                f"The {function.describe()} cannot be inlined: {node.describe()} means something else at the "
                "model's opset. Convert the model to one opset first.",
                [node],
            )


def inline_body(draft: Draft, call: GraphNode, function: FunctionProto) -> list[GraphNode]:
    """Replace a node with this body, and give the new nodes."""
    graph = GraphProto(node=function.node)
    bind_attributes(graph, {text(each.name): each for each in (*function.attribute_proto, *call.proto.attribute)})
    stem = name_stem(call)
    results = dict(zip(texts(function.output), call.outputs, strict=False))
    names = {
        name: results.get(name) or draft.new_value_name(call.scope, f"{stem}/{name}")
        for name in dict.fromkeys(defined_in(graph))
    }
    names |= dict.fromkeys(texts(function.input), "") | dict(zip(texts(function.input), call.inputs, strict=False))
    graph.output.extend(helper.make_empty_tensor_value_info(name) for name in texts(function.output))
    rename_in(graph, names)
    for proto in nodes_in(graph.node) if call.name else ():
        proto.name = draft.new_node_name(f"{call.name}/{text(proto.name) or text(proto.op_type)}")
    return _put_in_place(draft, call, graph)


def inline_branch(draft: Draft, node: GraphNode, branch: Scope) -> None:
    assert isinstance(branch.proto, GraphProto)
    graph = copy_of(branch.proto)
    own = {scope for each in node.subgraphs for scope in each.walk()}
    others = [scope for scope in node.scope.root.walk() if scope not in own]
    clashing = (name for name in dict.fromkeys(defined_in(graph)) if any(each.defines(name) for each in others))
    names = {name: draft.new_value_name(node.scope, name) for name in clashing}
    pairs = reversed(list(zip(branch.outputs, node.outputs, strict=True)))
    results = {inner: outer for inner, outer in pairs if outer and inner in branch.producers}
    rename_in(graph, names | results)
    taken = {each.name for each in node.scope.nodes}
    for proto in graph.node:
        if proto.name and text(proto.name) in taken:
            proto.name = draft.new_node_name(text(proto.name))
    _put_in_place(draft, node, graph)


def _put_in_place(draft: Draft, node: GraphNode, graph: GraphProto) -> list[GraphNode]:
    scope, position = node.scope, node.scope.position(node)
    protos: list[NodeProto] = [
        helper.make_node("Constant", [], [each.values.name], sparse_value=each) for each in graph.sparse_initializer
    ]
    protos += graph.node
    for entry, wanted in zip(graph.output, node.outputs, strict=False):
        if wanted and text(entry.name) != wanted:
            protos.append(helper.make_node("Identity", [entry.name], [wanted]))
    draft.apply(RemoveNode(node))
    placed = [insert_node(draft, scope, position + offset, proto) for offset, proto in enumerate(protos)]
    inner = (body for each in placed for body in each.subgraphs)
    draft.origins |= dict.fromkeys([*placed, *nodes_within(*inner)], draft.origin_of(node))
    for tensor in graph.initializer:
        put_constant(draft, scope, text(tensor.name), tensor)
    for entry in graph.value_info:
        if text(entry.name) not in scope.value_info and text(entry.name) not in scope.outputs:
            append_entry(draft, scope, "value_info", entry)
    return placed
