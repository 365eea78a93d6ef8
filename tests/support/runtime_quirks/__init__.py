"""Where ONNX Runtime is no oracle: it runs what the specification forbids, or gives what that does not say.

Each module is for one family of operators. Each entry is as narrow as it can be, and its docstring is its reason.
"""

import importlib
import pkgutil

_QUIRKS = {}


def quirk(operators, *kinds):
    """Decorator for a function that says of a Case whether these kinds of breach are ONNX Runtime's doing."""

    def add(applies):
        assert applies.__doc__
        for name in operators.split():
            _QUIRKS.setdefault(name, []).append((kinds, applies))
        return applies

    return add


def is_runtime_quirk(case, kind):
    return any(kind in kinds and applies(case) for kinds, applies in _QUIRKS.get(case.op_type, ()))


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
