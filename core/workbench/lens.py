"""A model that is made only to be looked at, such as two models drawn as one."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

from onnxlens.core.document.document import Document
from onnxlens.core.document.model import Model
from onnxlens.core.edit.history import EditHooks
from onnxlens.core.errors import EditError
from onnxlens.core.files.model_file import ModelFile
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.types import ValueType
from onnxlens.core.workbench.forms import Field, Form, Section

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


class _Refusing(EditHooks):
    def begin(self) -> None:
        raise EditError("This is a picture of two models. Edit either in its own view.")


class _Shown(Document):
    def __init__(self, file: ModelFile, title: str) -> None:
        super().__init__(file)
        self._title, self.history.hooks = title, _Refusing()

    @property
    def title(self) -> str:
        return self._title


class Lens(Model, ABC):
    """A workbench neither checks, runs nor saves it, and asks it for types and forms."""

    def __init__(self, file: ModelFile, title: str) -> None:
        super().__init__(_Shown(file, title))

    @abstractmethod
    def prepare(self, bench: "Workbench") -> None:
        """Called before the first drawing."""

    @abstractmethod
    def begin(self, bench: "Workbench") -> None:
        """Called after it."""

    @abstractmethod
    def type_of(self, scope: Scope, name: str) -> ValueType: ...

    @abstractmethod
    def inspect(self, bench: "Workbench") -> Form | None:
        """None for the usual form."""


def read_only(form: Form) -> Form:
    def plain(field: Field) -> Field:
        viewing = [action for action in field.actions if action.icon == "table"]
        typed = field.kind in ("edit", "lines", "choice")
        return replace(field, actions=viewing, kind="text" if typed else field.kind)

    sections = [Section(s.title, [plain(f) for f in s.fields if f.value], s.folded) for s in form.sections]
    return replace(form, sections=sections, actions=())
