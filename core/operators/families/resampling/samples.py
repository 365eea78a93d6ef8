"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import Need, needs

needs(Need.INDEX_BOUND, "RoiAlign", 2, answer=1)
