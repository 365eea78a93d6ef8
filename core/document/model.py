"""The public Model."""

from collections.abc import MutableMapping
from contextlib import AbstractContextManager

from onnx import ModelProto

from onnxlens.core.document.document import Document
from onnxlens.core.document.handles import Node, Problem, Value, problem_from
from onnxlens.core.document.mappings import Initializers
from onnxlens.core.document.saving import refuse_if_invalid, save_document
from onnxlens.core.errors import NotFoundError
from onnxlens.core.files.model_file import ModelFile, Source, StrPath
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.wording import count, quoted


def load(source: Source, *, folder: StrPath | None = None) -> "Model":
    """Open a model from a path, bytes, a binary file object or a ModelProto, which is copied.

    Weights stay on disk until they are needed. `folder` is where external data is looked for, if not beside the file.
    """
    return Model(Document(ModelFile(source, folder)))


class Model:
    """An open ONNX model. Get one from `onnxlens.load`. Every change is an undo step, and every view follows it."""

    def __init__(self, document: Document) -> None:
        self._document = document

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The main graph's nodes, in file order."""
        return tuple(Node(self._document, node) for node in self._document.index.main.nodes)

    def node(self, name: str) -> Node:
        """The one node with this name, in any graph."""
        found = [node for node in self._document.index.nodes.values() if node.name == name]
        if len(found) != 1:
            problem = f"{count(len(found), 'node')} are" if found else "No node is"
            raise NotFoundError(f"{problem} named {quoted(name)}.")
        return Node(self._document, found[0])

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The graph inputs that have no initializer."""
        main = self._document.index.main
        return tuple(Value(self._document, main, name) for name in main.inputs if not main.has_initializer(name))

    @property
    def outputs(self) -> tuple[Value, ...]:
        main = self._document.index.main
        return tuple(Value(self._document, main, name) for name in main.outputs)

    def value(self, name: str) -> Value:
        """The value with this name in the main graph, or else in the one other graph that has it."""
        index = self._document.index
        if index.main.defines(name) or name in index.main.consumers or name in index.main.outputs:
            return Value(self._document, index.main, name)
        found = [scope for scope in index.scopes.values() if scope.defines(name)]
        if len(found) != 1:
            problem = f"{count(len(found), 'subgraph')} have a" if found else "There is no"
            raise NotFoundError(f"{problem} value named {quoted(name)}.")
        return Value(self._document, found[0], name)

    @property
    def initializers(self) -> MutableMapping[str, Array]:
        """The main graph's weights, as read-only arrays that are read when asked for."""
        return Initializers(self._document, self._document.index.main)

    @property
    def problems(self) -> list[Problem]:
        """What is wrong with the model as it is now, errors first."""
        return [problem_from(self._document, finding) for finding in self._document.checker.findings()]

    def edit(self, label: str) -> AbstractContextManager[None]:
        """Make one undo step of all edits in a `with` block. An exception rolls them back."""
        return self._document.history.transaction(label)

    def undo(self) -> bool:
        """Take back the last edit. False if there is none."""
        return self._document.history.undo()

    def redo(self) -> bool:
        """Repeat the last edit that was undone. False if there is none."""
        return self._document.history.redo()

    def save(self, path: StrPath, *, external_data: bool | None = None, force: bool = False) -> None:
        """Write binary ONNX. A model with errors is refused with InvalidModelError unless `force` is set."""
        save_document(self._document, path, external_data=external_data, force=force)

    def to_bytes(self, *, force: bool = False) -> bytes:
        """The model as binary ONNX. External data stays a reference."""
        if not force:
            refuse_if_invalid(self._document)
        return self._document.file.to_bytes()

    def to_proto(self) -> ModelProto:
        """An independent ModelProto with its weights, valid or not."""
        return self._document.file.to_proto()

    def __repr__(self) -> str:
        return f"<Model {quoted(self._document.title)}: {count(len(self._document.index.main.nodes), 'node')}>"


def document_of(model: Model) -> Document:
    if not isinstance(model, Model):
        raise TypeError(f"Expected a model from onnxlens.load, not {type(model).__name__}.")
    return model._document


def graph_node(model: Model, node: Node | str) -> GraphNode:
    """The node behind a handle or a name, which must be in this model."""
    handle = model.node(node) if isinstance(node, str) else node
    if handle._document is not model._document or not handle._node.alive:
        raise NotFoundError(f"{handle._node.describe()} is not in this model.")
    return handle._node
