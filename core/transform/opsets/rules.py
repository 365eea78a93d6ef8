"""The changes between versions that are more than a new type, or an attribute that comes or goes with its default."""

from onnxlens.core.transform.opsets import early, meanings, operands, resizing  # noqa: F401 (they fill the tables)
from onnxlens.core.transform.opsets.crossing import DOWN, UP

__all__ = ["DOWN", "UP"]
