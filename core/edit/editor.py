"""What every edit function is given: the one way in which people, scripts and passes change a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

from onnx import TensorProto

from onnxlens.core.edit.guards import is_mentioned
from onnxlens.core.edit.log import EditLog
from onnxlens.core.edit.steps import Step
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import ModelIndex, Scope
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.types import ValueType


class Formula(NamedTuple):
    """How a constant's new contents followed from its old ones, so that the same can be done to another."""

    name: str
    before: Tensor
    after: Tensor
    apply: Callable[["Editor", Scope, str], None]


class Editor(ABC):
    """Applies steps to a model. A `History` edits an open model and can undo; a `Draft` edits a transform's copy."""

    def __init__(self, index: ModelIndex) -> None:
        self.index = index
        self.log = EditLog()  # it stays empty unless the editor keeps a history

    @abstractmethod
    def apply(self, step: Step) -> None: ...

    @abstractmethod
    def type_of(self, scope: Scope, name: str) -> ValueType:
        """The inferred type of a value."""

    def transaction(self, label: str) -> AbstractContextManager[None]:
        """Group the steps applied inside as one edit."""
        return nullcontext()

    def script_as(self, template: str, *arguments: Any, outcome: int | None = None) -> None:  # noqa: B027
        """Say which line of the public API does exactly what the rest of the innermost transaction will."""

    @property
    def is_scripted(self) -> bool:
        """Whether a script will run the edit function that is now at work, and not only apply its steps."""
        return True

    def remember(self, subject: Hashable, value: Any = None) -> None:  # noqa: B027
        """Add a note to the log, for a later edit that takes this one back."""

    def note_formula(self, formula: Formula) -> None:  # noqa: B027
        """Keep it with the undo step."""

    def new_value_name(self, scope: Scope, stem: str) -> str:
        """`stem`, numbered if need be, so that nothing defines, reads or declares it."""
        return Names().fresh(stem, partial(is_mentioned, scope))

    def new_node_name(self, stem: str) -> str:
        return Names().fresh(stem, self.index.named)

    def new_tensor(self, name: str, array: Array, like: TensorProto | None = None) -> TensorProto:
        """A proto that holds a constant. It keeps all of `like` that is not data."""
        return self.index.store.encode(name, array, like)
