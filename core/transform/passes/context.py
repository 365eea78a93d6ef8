"""What the passes may take for granted about a draft, whatever it is later fed."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from onnx import ValueInfoProto

from onnxlens.core.edit.declarations import declare, drop_entries
from onnxlens.core.edit.steps import Splice
from onnxlens.core.graph.constants import defaulted_inputs
from onnxlens.core.graph.dims import names_in
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.types import Dim, Shape, ValueType, type_from_proto
from onnxlens.core.operators.facts import INTEGERS
from onnxlens.core.progress import unasked_seconds
from onnxlens.core.transform.draft import Draft

_PLACEHOLDERS = ("None", "none", "-1", "unk", "dynamic", "*")  # what exporters call any size that they do not know


@dataclass
class PassContext:
    draft: Draft
    sizes: frozenset[str]  # the names of input dimensions; other names come from declarations, which may repeat them
    max_growth: int
    folding_seconds: float = unasked_seconds(0)  # that are left. Each node brings more, for the bytes that it reads

    def _sure(self, dim: Dim) -> Dim:
        return None if isinstance(dim, str) and not names_in(dim) <= self.sizes else dim

    def shape(self, scope: Scope, name: str) -> Shape | None:
        found = self.draft.fact(scope, name).type
        return tuple(map(self._sure, found.shape)) if found.kind == "tensor" and found.shape is not None else None

    def items(self, scope: Scope, name: str) -> tuple[Dim, ...] | None:
        """The elements of a small integer tensor, as far as they are known."""
        fact = self.draft.fact(scope, name)
        if fact.items is None or fact.type.element not in INTEGERS or fact.type.kind != "tensor":
            return None
        return tuple(None if isinstance(item, float) else self._sure(item) for item in fact.items)


def refers_to_caller(node: GraphNode) -> bool:
    return bool(node.scope.index.function_scopes) and any(each.ref_attr_name for each in node.proto.attribute)


@contextmanager
def pass_context(draft: Draft, max_growth: int) -> Iterator[PassContext]:
    """Meanwhile inputs have no defaults, and each of their open dimensions has a name that means one size."""
    main = draft.index.main
    places = {name: position for position, name in enumerate(main.initializers)}
    defaults: list[Any] = [copy_of(main.initializers.get(name)) for name in defaulted_inputs(main)]
    drop_entries(draft, main, "initializer", *defaulted_inputs(main))
    entries: dict[str, Any] = {
        name: copy_of(main.inputs.get(name)) for name in main.inputs if not main.has_initializer(name)
    }
    yield PassContext(draft, _name_dimensions(draft, entries), max_growth)
    for name, entry in entries.items():
        if main.inputs.get(name) != entry:
            position = main.inputs.positions(name)[0]
            draft.apply(Splice(main, "input", position, position + 1, [entry]))
    if defaults:
        tensors = sorted([*main.initializers.items, *defaults], key=lambda each: places.get(each.name, len(places)))
        draft.apply(Splice(main, "initializer", 0, len(main.initializers), tensors))


def _name_dimensions(draft: Draft, inputs: dict[str, ValueInfoProto]) -> frozenset[str]:
    types = {name: type_from_proto(entry.type) for name, entry in inputs.items()}
    repeated = {dim for each in types.values() for dim, times in Counter(each.shape or ()).items() if times > 1}
    names = Names(dim for each in types.values() for dim in each.shape or () if isinstance(dim, str))
    sizes: set[str] = set()
    for name, declared in types.items():
        shape = tuple(
            dim
            if isinstance(dim, int) or not (dim is None or dim in repeated or dim in _PLACEHOLDERS)
            else names.fresh("open_size")
            for dim in declared.shape or ()
        )
        sizes.update(dim for dim in shape if isinstance(dim, str))
        if shape:
            declare(draft, draft.index.main, "input", name, replace(declared, shape=shape))
    return frozenset(sizes)


def known_names(declared: ValueType) -> list[str]:
    """The names in an input's shape that may stand for one size in all inputs."""
    shape = declared.shape or ()
    return [dim for dim in shape if isinstance(dim, str) and dim not in _PLACEHOLDERS and shape.count(dim) == 1]
