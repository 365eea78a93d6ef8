"""Inputs that a model runs on without help."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxlens.core.document.model import Model, document_of
from onnxlens.core.graph.elements import ELEMENTS


def sample_inputs(model: Model, dims: Mapping[str, int] | None = None, seed: int = 0) -> dict[str, Any]:
    """A value for every graph input that has no default. `dims` gives sizes to symbolic dimensions."""
    main, random, sizes, samples = document_of(model).index.main, np.random.default_rng(seed), dims or {}, {}
    for name in main.inputs:
        if not main.has_initializer(name):
            declared = main.declared_type(name)
            shape = [
                size if isinstance(size, int) else sizes.get(size or "", 8 if axis else 1)
                for axis, size in enumerate(declared.shape or ())
            ]
            dtype = ELEMENTS[declared.element or 1].dtype
            samples[name] = np.asarray(random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape), dtype)
    return samples
