"""Our kernels, one module for each family of operators.

A kernel takes the node, reads its attributes, and returns the function that computes. That function never writes to
its inputs, may return a view of one, and raises ValueError or IndexError with a phrase that says what is wrong.
"""

FAMILIES = (
    "arithmetic",
    "activations",
    "casting",
    "shapes",
    "indexing",
    "creation",
    "reductions",
    "matrices",
    "convolution",
    "pooling",
    "normalization",
    "recurrent",
    "attention",
    "fused",
    "resizing",
    "sampling",
    "signals",
    "quantization",
    "quantized",
    "control",
    "sequences",
    "strings",
    "features",
    "classical",
    "trees",
    "retired",
    "borrowed",
)
