"""The public `cost`."""

import csv
import io
import operator
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

from onnx import ModelProto, TensorShapeProto

from onnxlens.core.analysis.cost.counting import Counting
from onnxlens.core.analysis.cost.tally import Tally, together
from onnxlens.core.analysis.groups import block_groups
from onnxlens.core.display import Displayed
from onnxlens.core.document.document import Document
from onnxlens.core.document.handles import Node
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.errors import NotFoundError, RunError
from onnxlens.core.graph.index import GraphNode, ModelIndex
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import nodes_within
from onnxlens.core.graph.types import ValueType
from onnxlens.core.operators.values import type_of_value
from onnxlens.core.progress import Progress
from onnxlens.core.wording import as_text_cell, count, quoted

Grouping = Literal["node", "block", "operator"]
COLUMNS = ("Parameters", "Bytes", "MACs", "Peak memory")


class Cost(Displayed):
    """The totals, and the same for `nodes`, `blocks` and `operators`. What is not known in full is None, never 0."""

    def __init__(
        self,
        document: Document,
        tallies: dict[GraphNode, Tally],
        parts: dict[GraphNode, Tally],
        unread: Tally,
        reasons: dict[GraphNode, str],
    ) -> None:
        self._document, self._tallies, self._total = document, tallies, together([*tallies.values(), unread])
        self._parts = parts  # the same, with each subgraph's nodes on their own
        self.parameters, self.bytes = self._total.parameters, self._total.bytes
        self.macs, self.counted_macs, self.peak_memory = (
            self._total.macs,
            self._total.counted_macs,
            self._total.peak_memory,
        )
        self.unknown = {Node(document, node): reason for node, reason in reasons.items()}

    @cached_property
    def nodes(self) -> dict[Node, Tally]:
        """Of the main graph. A node's tally includes its subgraphs and its function."""
        return {Node(self._document, node): tally for node, tally in self._tallies.items()}

    @property
    def blocks(self) -> dict[str, Tally]:
        """By path, for the blocks that the viewer draws. A block includes those inside it."""
        return {name: tally for name, _, tally in self._groups("block")}

    @property
    def operators(self) -> dict[str, Tally]:
        return {name: tally for name, _, tally in self._groups("operator")}

    def _groups(self, by: Grouping) -> list[tuple[str, list[GraphNode], Tally]]:
        if by == "node":
            return [(node.name or node.describe(), [node], tally) for node, tally in self._tallies.items()]
        groups: dict[str, list[GraphNode]] = {}
        tallies = self._parts if by == "operator" else self._tallies
        if by == "operator":
            for node in self._parts:
                groups.setdefault(node.op_type, []).append(node)
        else:
            groups = block_groups(self._document)
        return [
            (name, nodes, together(tallies[node] for node in nodes if node in tallies))
            for name, nodes in groups.items()
        ]

    def to_csv(self, by: Grouping = "node") -> str:
        """Unknown amounts are the word 'unknown'. A name that a spreadsheet would take for a formula stays text."""
        return self._csv(by, {})

    def _csv(self, by: Grouping, more: Mapping[str, str]) -> str:
        """`more` has further columns, each with one text for all rows."""
        buffer = io.StringIO()
        writer = csv.writer(buffer)
        writer.writerow([by, "nodes", "parameters", "bytes", "macs", "counted_macs", "peak_memory", *more])
        for name, nodes, each in self._groups(by):
            numbers = (len(nodes), each.parameters, each.bytes, each.macs, each.counted_macs, each.peak_memory)
            cells = ("unknown" if number is None else number for number in numbers)
            writer.writerow([as_text_cell(name), *cells, *more.values()])
        return buffer.getvalue()

    def _rows(self, by: Grouping) -> list[list[str]]:
        groups = sorted(self._groups(by), key=lambda group: (-group[2].counted_macs, -group[2].bytes))
        return [[name, f"{len(nodes):,}", *each._cells()] for name, nodes, each in groups]

    def _table(self) -> tuple[str, list[str], list[list[str]]]:
        return f"Cost: {self!r}", ["Operator", "Nodes", *COLUMNS], self._rows("operator")

    def __repr__(self) -> str:
        return repr(self._total) + (f"; {count(len(self.unknown), 'node')} not counted" if self.unknown else "")


def open_dims(proto: ModelProto) -> Iterator[tuple[str, TensorShapeProto.Dimension, str, int]]:
    """Each with its input and its axis. One without a name goes by those, as in 'image[0]'."""
    stored = {tensor.name for tensor in proto.graph.initializer}
    for info in proto.graph.input:
        for axis, dim in enumerate(() if info.name in stored else info.type.tensor_type.shape.dim):
            if not dim.HasField("dim_value") or dim.dim_value < 0:
                name = text(dim.dim_param)
                yield (name if name not in ("", "?") else f"{text(info.name)}[{axis}]"), dim, text(info.name), axis


def sized_copy(snapshot: ModelProto, store: TensorStore, dims: Mapping[str, int]) -> ModelIndex:
    """The snapshot is changed."""
    for name, dim, *_ in open_dims(snapshot):
        if name in dims:
            dim.dim_value = operator.index(dims[name])
    return ModelIndex(snapshot, store)


def open_dimensions(model: Model) -> list[str]:
    """The names that `dims` may give."""
    return list(dict.fromkeys(name for name, *_ in open_dims(document_of(model).index.proto)))


def sizes_in(model: Model, inputs: Mapping[str, Any]) -> dict[str, int]:
    """The sizes that these inputs give to the open dimensions."""
    shapes = {name: getattr(value, "shape", ()) for name, value in inputs.items()}
    found = open_dims(document_of(model).index.proto)
    return {name: shapes[holder][axis] for name, _, holder, axis in found if axis < len(shapes.get(holder, ()))}


def cost(
    model: Model,
    dims: Mapping[str, int] | None = None,
    *,
    inputs: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Cost:
    """Count parameters, multiply-accumulates and activation memory, with `dims` as the sizes of the inputs.

    With `inputs` the model is run, and the sizes that depend on the data are taken from that run.
    """
    document, progress, dims = document_of(model), progress or Progress(), dict(dims or {})
    with document.index.lock:
        proto, nodes, known = document.file.snapshot(), list(nodes_within(document.index.main)), open_dimensions(model)
    for name, size in dims.items():
        if name not in known:
            listing = f"It has {', '.join(map(quoted, known[:12]))}." if known else "All its sizes are fixed."
            raise NotFoundError(f"The model's inputs have no dimension {quoted(str(name))}. {listing}")
        if not hasattr(size, "__index__") or not 0 <= size < 2**63:
            raise RunError(f"The size of {quoted(name)} must be a whole number from 0 up, not {size!r}.")
    copy = sized_copy(proto, document.index.store, dims)
    counting = Counting(copy, {} if inputs is None else _seen_types(document, inputs, progress), progress)
    tallies, original = counting.tallies(), dict(zip(nodes_within(copy.main), nodes, strict=True))
    parts = {original[part]: each for node, whole in tallies.items() for part, each in counting.parts(node, whole)}
    reasons = {original[node]: reason for node, reason in counting.reasons.items() if node in tallies}
    return Cost(document, {original[node]: each for node, each in tallies.items()}, parts, counting.unread(), reasons)


def _seen_types(document: Document, inputs: Mapping[str, Any], progress: Progress) -> dict[str, ValueType]:
    from onnxlens.core.inputs.request import given_values, public_errors
    from onnxlens.core.operators.run_context import RunContext
    from onnxlens.core.run.evaluator import SinglePass
    from onnxlens.core.run.plan import running

    main = document.index.main
    with public_errors(document):
        given = given_values(document, main, inputs)
        plan, _ = document.interpreter().prepare(main, given, main.outputs.names)
        names = [name for operation in plan.operations if operation.node for name in operation.outputs if name]
        run, seen = SinglePass(plan, given, names), {name: type_of_value(v) for name, v in given.items()}
        with running(RunContext(progress=progress)):
            for done, name in enumerate(names):
                progress.report(done, len(names))
                seen[name] = type_of_value(run.take(name))
    return seen
