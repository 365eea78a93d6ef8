"""A few new nodes that join a model as one block. They are written for one opset, and converted to the model's."""

from collections.abc import Sequence
from typing import Any

from onnx import ModelProto, ValueInfoProto, helper

from onnxlens.core.edit.declarations import append_entry
from onnxlens.core.edit.header import set_opset
from onnxlens.core.edit.nodes import insert_node, make_node
from onnxlens.core.edit.values import apply_renaming
from onnxlens.core.edit.weights import add_constant, put_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.protos import copy_of, lowest_ir_version
from onnxlens.core.graph.types import Dim, ValueType, type_to_proto
from onnxlens.core.operators.schemas import newest_opset
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.opset import OLDEST, move_to_opset, raise_ir_version
from onnxlens.core.transform.report import TransformError, some
from onnxlens.core.wording import quoted

FULL_OPSET = 18  # the first in which Resize can antialias


def choose(name: str | None, names: Sequence[str], what: str) -> str:
    """The input or output to work on, which may be left out if there is only one."""
    names = list(dict.fromkeys(names))
    if not names:
        raise TransformError(f"The model has no {what}.")
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    problem = f"Say which with `{what}=`" if name is None else f"The model has no {what} {quoted(name)}"
    raise TransformError(f"{problem}. Its {what}s are {some([*map(quoted, names)], 6)}.")


def fixed(dim: Dim) -> int | None:
    """Some converters write 0 or -1 for a size that is open."""
    return dim if isinstance(dim, int) and dim > 0 else None


def declaration(name: str, kind: ValueType) -> ValueInfoProto:
    return ValueInfoProto(name=name, type=type_to_proto(kind))


def new_block(draft: Draft, stem: str) -> str:
    """A block's name that nothing is in yet, so that every name inside it is free."""
    names = (*draft.node_names.taken, *draft.value_names.taken)
    return Names(name.lstrip("/").partition("/")[0] for name in names if "/" in name).fresh(stem)


class Stage:
    """A model of its own until it is inserted. It reads one value of the host."""

    def __init__(self, host: Draft, block: str, source: str, kind: ValueType) -> None:
        self._host, self._block = host, block
        proto = helper.make_model(
            helper.make_graph([], block, [declaration(source, kind)], []),
            opset_imports=[helper.make_opsetid("", FULL_OPSET)],
        )
        proto.ir_version = lowest_ir_version(proto.opset_import)
        self._draft = self._draft_of(proto)

    def _draft_of(self, proto: ModelProto) -> Draft:
        return Draft(proto, self._host.store, self._host.progress)

    def add(self, role: str, op_type: str, *inputs: str | Array, outputs: Sequence[str] = (), **attributes: Any) -> str:
        """Add a node that is named for its role, and give its first output. Arrays become constants."""
        draft, main = self._draft, self._draft.index.main
        name = draft.new_node_name(f"{self._block}/{role}")
        reads = [each if isinstance(each, str) else add_constant(draft, main, f"{name}_by", each) for each in inputs]
        proto = make_node(draft, op_type, reads, outputs or [f"{name}_output"], **attributes)
        proto.name = name
        return insert_node(draft, main, len(main.nodes), proto).outputs[0]

    def rename(self, old: str, new: str) -> None:
        apply_renaming(self._draft, self._draft.index.main, old, new)

    def fit_opset(self, results: Sequence[str]) -> list[ValueType]:
        """End the writing, while the host is still whole. Gives the types of the values that the stage is for."""
        draft = self._draft
        draft.infer()
        types = [draft.type_of(draft.index.main, name) for name in results]
        for name, kind in zip(results, types, strict=True):
            append_entry(draft, draft.index.main, "output", declaration(name, kind))
        if errors := draft.errors():
            raise TransformError(f"The {self._block} does not fit this model. {errors[0].message}")
        self._draft = self._converted()
        return types

    def insert(self, position: int) -> None:
        """Put the nodes into the host's main graph."""
        host, main, converted = self._host, self._host.index.main, self._draft.index.main
        for offset, node in enumerate(converted.nodes):
            insert_node(host, main, position + offset, copy_of(node.proto))
        for tensor in converted.initializers.items:
            put_constant(host, main, tensor.name, converted.index.store.tensor(tensor).array(), position)
        host.changes["Nodes added"] += len(converted.nodes)

    def _converted(self) -> Draft:
        """For the host's opset if that can say it. Otherwise the host is raised to the first that can."""
        host = self._host
        if "" not in host.index.opsets:
            set_opset(host, "", FULL_OPSET, host.index.main)
            raise_ir_version(host, self._draft.index.proto.ir_version)
        own = min(host.index.opsets[""], newest_opset("") or FULL_OPSET)
        opset = max(own, OLDEST)
        while True:
            converted = self._draft_of(copy_of(self._draft.index.proto))
            try:
                converted.infer()
                move_to_opset(converted, opset)
                break
            except TransformError:
                if opset >= FULL_OPSET:
                    raise
                opset += 1
        if opset != own:
            need = f"The {self._block} needs opset {opset} or later."
            try:
                host.infer()
                move_to_opset(host, opset)
            except TransformError as error:
                raise TransformError(f"{need} {error}", error.nodes) from None
            host.note(need)
        return converted
