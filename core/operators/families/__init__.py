"""What each operator is. A family's folder declares its operators in `__init__.py`, and gives them rules in:

kernels.py   how they compute
shapes.py    what they give, and what they refuse
cost.py      their multiply-accumulates, and which axes of their weights mean what
versions.py  how they move from one opset to the next
samples.py   what their inputs need in order to run
"""

import re

# For operators that no family declares. The first pattern that matches the whole name wins.
_CATEGORY_PATTERNS = {
    "constant": r"Constant.*|Range|Random.*|.*Window",
    "attention": r".*Attention.*|.*RotaryEmbedding",
    "layer": r".*(Conv|Gemm|MatMul).*|.*LSTM|.*(Classifier|Regressor)",
    "quantization": r".*[Qq]uantize.*",
    "normalization": r".*Normaliz.*|.*Norm",
    "pool": r".*[Pp]ool|Reduce.*",
    "activation": r".*(Relu|Gelu|Sigmoid|Softmax|Swish|GLU)|Mish",
    "shape": r"(Bit)?Cast.*|\w+To(Space|Depth)",
    "data": r"(Gather|Scatter|Split|Concat|Sequence|Optional).*|Pad|Resize|Upsample|GridSample|Unique",
    "logic": r"Bit.*",
}
CATEGORIES = (*_CATEGORY_PATTERNS, "control", "math", "custom")


def guess_category(name: str, domain: str) -> str:
    matching = (each for each, pattern in _CATEGORY_PATTERNS.items() if len(name) < 100 and re.fullmatch(pattern, name))
    return next(matching, "custom" if domain else "math")
