"""The category, and so the colour, of an operator."""

import re
from functools import lru_cache

# The first pattern that matches the whole name wins.
_PATTERNS = {
    "constant": r"Constant.*|EyeLike|Range|Random.*|.*Window|MelWeightMatrix",
    "attention": r".*Attention.*|.*RotaryEmbedding",
    "layer": r".*(Conv|Gemm|MatMul).*|Einsum|LSTM|GRU|RNN|.*LSTM|.*(Classifier|Regressor)|TreeEnsemble",
    "quantization": r".*[Qq]uantize.*",
    "normalization": r".*Normaliz.*|.*Norm|LRN|Scaler",
    "pool": r".*[Pp]ool|RoiAlign|Reduce.*|Arg(Max|Min)|TopK",
    "activation": r".*(Relu|Gelu|Sigmoid|Softmax|Swish|GLU)|[CS]?[Ee]lu|Tanh|Soft(plus|sign)|Hardmax|Mish|Clip|Shrink",
    "shape": r"Shape|Size|Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Expand|Identity|(Bit)?Cast.*|\w+To(Space|Depth)",
    "data": r"(Gather|Scatter|Split|Concat|Sequence|Optional).*|Slice|Pad|Tile|Resize|Upsample|Compress|OneHot|Trilu"
    r"|GridSample|NonZero|Unique|ReverseSequence|Col2Im|CenterCropPad|TensorScatter|Dropout",
    "logic": r"And|Or|Xor|Not|Where|Equal|(Less|Greater)(OrEqual)?|Is(NaN|Inf)|Bit.*",
    "control": r"If|Loop|Scan",
}


@lru_cache(maxsize=4096)
def category(op_type: str, domain: str) -> str:
    for name, pattern in _PATTERNS.items():
        if len(op_type) < 100 and re.fullmatch(pattern, op_type):
            return name
    return "custom" if domain else "math"
