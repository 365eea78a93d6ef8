"""View, edit and debug ONNX models, on the desktop and in notebooks.

The names here are the public interface. Everything in the subpackages is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from onnxlens.core.errors import EditError, Error, InvalidModelError, LoadError, RunError, SaveError

if TYPE_CHECKING:
    from onnxlens.core.document.handles import Node, Problem, Value
    from onnxlens.core.document.model import Model, load

# Imported on first use, so that the command line starts before onnx has loaded and a notebook never loads Qt.
_HOMES = {
    "Debugger": "core.debug.debugger",
    "KernelRegistry": "core.run.registry",
    "kernel": "core.run.registry",
    "operators": "core.operators.registry",
    "run": "core.debug.running",
    "sample_inputs": "core.debug.samples",
    "Model": "core.document.model",
    "Node": "core.document.handles",
    "Problem": "core.document.handles",
    "Value": "core.document.handles",
    "load": "core.document.model",
}

__all__ = [
    "EditError",
    "Error",
    "InvalidModelError",
    "LoadError",
    "Model",
    "Node",
    "Problem",
    "RunError",
    "SaveError",
    "Value",
    "load",
]

if not TYPE_CHECKING:  # type checkers would take any misspelt name for a valid one

    def __getattr__(name: str) -> Any:
        if name == "backend":
            return importlib.import_module("onnxlens.backend")
        if name not in _HOMES:
            raise AttributeError(f"module 'onnxlens' has no attribute {name!r}")
        globals()[name] = found = getattr(importlib.import_module(f"onnxlens.{_HOMES[name]}"), name)
        return found

    def __dir__() -> list[str]:
        return list(__all__)
