"""A weight or a computed value as a table and as pictures."""

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.tensors.commands import COMMANDS
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    OpenTensor.of(bench)
