"""The dict that `run` and `make_inputs` give."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxlens.core.display import Displayed
from onnxlens.core.document.model import Model, document_of

_LARGEST_KEPT = 1 << 16  # elements of an input that may be tokens or their mask


class Values(dict[str, Any], Displayed):
    """Values by name, which picture themselves in a notebook. A copy or a pickle of it is a plain dict."""

    def __init__(self, values: Mapping[str, Any], model: Model, inputs: Mapping[Any, Any]) -> None:
        super().__init__(values)
        self._document = weakref.ref(document_of(model))  # results must not keep a model in memory
        arrays = {name: each for name, each in inputs.items() if isinstance(each, np.ndarray)}
        self._inputs = {name: each for name, each in arrays.items() if each.size <= _LARGEST_KEPT}

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
