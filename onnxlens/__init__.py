"""View, edit and debug ONNX models, on the desktop and in notebooks.

The names here are the public interface. Everything in the subpackages is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from onnxlens.core.errors import EditError, Error, InvalidModelError, LoadError, RunError, SaveError

if TYPE_CHECKING:
    from onnxlens._faces import open_window, render
    from onnxlens._notebook import show
    from onnxlens.core.debug.debugger import Debugger
    from onnxlens.core.debug.running import run
    from onnxlens.core.debug.samples import sample_inputs
    from onnxlens.core.document.graphs import Graph
    from onnxlens.core.document.handles import Node, Problem, Value
    from onnxlens.core.document.model import Model, load
    from onnxlens.core.operators.registry import operators
    from onnxlens.core.run.registry import KernelRegistry, kernel
    from onnxlens.core.transform.dimensions import set_dims
    from onnxlens.core.transform.dynamic import make_dynamic
    from onnxlens.core.transform.extract import cut, extract
    from onnxlens.core.transform.merge import merge
    from onnxlens.core.transform.opset import convert_opset
    from onnxlens.core.transform.precision import convert_precision
    from onnxlens.core.transform.report import Report, TransformError
    from onnxlens.core.transform.simplify import simplify

# Imported on first use, so that the command line starts before onnx has loaded and a notebook never loads Qt.
_HOMES = {
    "Debugger": "core.debug.debugger",
    "Graph": "core.document.graphs",
    "KernelRegistry": "core.run.registry",
    "Model": "core.document.model",
    "Node": "core.document.handles",
    "Problem": "core.document.handles",
    "Report": "core.transform.report",
    "TransformError": "core.transform.report",
    "Value": "core.document.handles",
    "convert_opset": "core.transform.opset",
    "convert_precision": "core.transform.precision",
    "cut": "core.transform.extract",
    "extract": "core.transform.extract",
    "kernel": "core.run.registry",
    "load": "core.document.model",
    "make_dynamic": "core.transform.dynamic",
    "merge": "core.transform.merge",
    "open_window": "_faces",
    "operators": "core.operators.registry",
    "render": "_faces",
    "run": "core.debug.running",
    "sample_inputs": "core.debug.samples",
    "set_dims": "core.transform.dimensions",
    "show": "_notebook",
    "simplify": "core.transform.simplify",
}

__all__ = [
    "Debugger",
    "EditError",
    "Error",
    "Graph",
    "InvalidModelError",
    "KernelRegistry",
    "LoadError",
    "Model",
    "Node",
    "Problem",
    "Report",
    "RunError",
    "SaveError",
    "TransformError",
    "Value",
    "convert_opset",
    "convert_precision",
    "cut",
    "extract",
    "kernel",
    "load",
    "make_dynamic",
    "merge",
    "open_window",
    "operators",
    "render",
    "run",
    "sample_inputs",
    "set_dims",
    "show",
    "simplify",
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
