"""View, edit and debug ONNX models, on the desktop and in notebooks.

The names here are the public interface. Everything in the subpackages is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from onnxlens._notebook import present as _present
from onnxlens.core import display as _display
from onnxlens.core.errors import (
    CancelledError,
    EditError,
    Error,
    InvalidModelError,
    LoadError,
    NotFoundError,
    RunError,
    SaveError,
)

if TYPE_CHECKING:
    from onnxlens._faces import open_window, render
    from onnxlens._notebook import show
    from onnxlens.core.analysis.cost.cost import Cost, cost
    from onnxlens.core.analysis.diff.diff import Diff, diff
    from onnxlens.core.analysis.numerics.compare import Comparison, compare
    from onnxlens.core.build.builder import GraphBuilder
    from onnxlens.core.build.einsum import EinsumGraph
    from onnxlens.core.build.wires import BuildError, Wire
    from onnxlens.core.debug.debugger import Debugger
    from onnxlens.core.debug.running import run
    from onnxlens.core.debug.samples import sample_inputs
    from onnxlens.core.document.graphs import Graph
    from onnxlens.core.document.handles import Node, Problem, Value
    from onnxlens.core.document.model import Model, load
    from onnxlens.core.files.diagnosis import DamagedModelError, MissingFileError, NotAModelError
    from onnxlens.core.files.limits import LimitError
    from onnxlens.core.operators.registry import operators
    from onnxlens.core.progress import Progress
    from onnxlens.core.run.registry import KernelRegistry, kernel
    from onnxlens.core.transform.dimensions import set_dims
    from onnxlens.core.transform.dynamic import make_dynamic
    from onnxlens.core.transform.extract import cut, extract
    from onnxlens.core.transform.merge import merge
    from onnxlens.core.transform.opset import convert_opset
    from onnxlens.core.transform.precision import convert_precision
    from onnxlens.core.transform.report import Report, TransformError
    from onnxlens.core.transform.simplify import simplify

    __version__: str

# Imported on first use, so that the command line starts before onnx has loaded and a notebook never loads Qt.
_HOMES = {
    "BuildError": "core.build.wires",
    "Comparison": "core.analysis.numerics.compare",
    "Cost": "core.analysis.cost.cost",
    "DamagedModelError": "core.files.diagnosis",
    "Debugger": "core.debug.debugger",
    "Diff": "core.analysis.diff.diff",
    "EinsumGraph": "core.build.einsum",
    "Graph": "core.document.graphs",
    "GraphBuilder": "core.build.builder",
    "KernelRegistry": "core.run.registry",
    "LimitError": "core.files.limits",
    "MissingFileError": "core.files.diagnosis",
    "Model": "core.document.model",
    "Node": "core.document.handles",
    "NotAModelError": "core.files.diagnosis",
    "Problem": "core.document.handles",
    "Progress": "core.progress",
    "Report": "core.transform.report",
    "TransformError": "core.transform.report",
    "Value": "core.document.handles",
    "Wire": "core.build.wires",
    "compare": "core.analysis.numerics.compare",
    "convert_opset": "core.transform.opset",
    "convert_precision": "core.transform.precision",
    "cost": "core.analysis.cost.cost",
    "cut": "core.transform.extract",
    "diff": "core.analysis.diff.diff",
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
    "BuildError",
    "CancelledError",
    "Comparison",
    "Cost",
    "DamagedModelError",
    "Debugger",
    "Diff",
    "EditError",
    "EinsumGraph",
    "Error",
    "Graph",
    "GraphBuilder",
    "InvalidModelError",
    "KernelRegistry",
    "LimitError",
    "LoadError",
    "MissingFileError",
    "Model",
    "Node",
    "NotAModelError",
    "NotFoundError",
    "Problem",
    "Progress",
    "Report",
    "RunError",
    "SaveError",
    "TransformError",
    "Value",
    "Wire",
    "compare",
    "convert_opset",
    "convert_precision",
    "cost",
    "cut",
    "diff",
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

_display.presenter = _present

if not TYPE_CHECKING:  # type checkers would take any misspelt name for a valid one

    def __getattr__(name: str) -> Any:
        if name == "backend":
            return importlib.import_module("onnxlens.backend")
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("onnxlens")
        if name not in _HOMES:
            raise AttributeError(f"module 'onnxlens' has no attribute {name!r}")
        globals()[name] = found = getattr(importlib.import_module(f"onnxlens.{_HOMES[name]}"), name)
        return found

    def __dir__() -> list[str]:
        return list(__all__)
