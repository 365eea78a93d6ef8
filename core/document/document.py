"""One open model: its file, index, history and checker, wired together."""

from onnxlens.core.check.checker import Checker
from onnxlens.core.check.upkeep import ShapeUpkeep
from onnxlens.core.edit.history import History
from onnxlens.core.files.model_file import ModelFile


class Document:
    """What the rest of onnxlens works with. `Model` is the small public face of it."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.index = file.index
        self.history = History(self.index)
        self.checker = Checker(self.index)
        self.history.upkeep = ShapeUpkeep(self.history, self.checker)
        self.history.stepped.connect(self.checker.invalidate)

    @property
    def title(self) -> str:
        return self.file.path.name if self.file.path else "Untitled"
