"""View, edit and debug ONNX models, on the desktop and in notebooks.

The names in `__init__.pyi` are the public interface. Everything in the subpackages is private.
"""

import importlib

import lazy_loader

from onnxlens.core import display as _display

# Each name is imported on first use, so that the command line starts before onnx has loaded.
_public_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "backend":
        return importlib.import_module("onnxlens.backend")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("onnxlens")
    return _public_name(name)


_display.presenter = lambda item, host: importlib.import_module("onnxlens._notebook").present(item, host)
