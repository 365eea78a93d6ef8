"""The values that attributes may take, which schemas give only in prose."""

from onnxlens.core.operators.record import operator_named
from onnxlens.core.operators.schema import Schema

# Those that several operators share; the others are in each operator's record.
# There, 'word:first-last' holds only in those versions of the operator.
_WORDS = {
    "auto_pad": "NOTSET SAME_UPPER SAME_LOWER VALID",
    "direction": "forward reverse bidirectional",
    "post_transform": "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT",
    "kernel_type": "LINEAR POLY RBF SIGMOID",
    "aggregate_function": "SUM AVERAGE MIN MAX",
}
NEWEST_KNOWN = 29  # operators that changed in a later opset may have words that are not listed here
ELEMENT_ATTRIBUTES = frozenset(
    ["to", "dtype", "output_dtype", "output_datatype", "stash_type", "softmax_precision", "precision"]
)
FLAGS = frozenset(
    """align_corners allowzero antialias broadcast ceil_mode center_point_box count_include_pad detect_negative
    detect_positive do_rotary exclude_outside exclusive fmod input_forget interleaved inverse is_case_sensitive
    is_causal keepdims largest linear_before_reset noop_with_empty_axes onesided periodic reverse saturate
    select_last_index sorted training_mode transA transB unidirectional upper""".split()  # noqa: SIM905
)
_LOWEST = {
    "blocksize": 1,
    "dilations": 1,
    "group": 1,
    "hidden_size": 1,
    "kernel_shape": 1,
    "num_groups": 1,
    "num_outputs": 1,
    "output_padding": 0,
    "size": 1,
    "split": 0,
    "strides": 1,
    "batch_dims": 0,
    "block_size": 0,
}


def words(schema: Schema, name: str, any_version: bool = False) -> list[str]:
    """The words that a string attribute chooses from, or nothing if it is free text."""
    listed = operator_named(schema.domain, schema.name).choices.get(name, "") if schema.source == "onnx" else ""
    found = []
    for entry in (listed or (_WORDS.get(name, "") if schema.source != "custom" else "")).split():
        word, _, span = entry.partition(":")
        first, _, last = span.partition("-")
        if any_version or int(first or 0) <= schema.since_version <= int(last or schema.since_version):
            found.append(word)
    return found


def lowest(schema: Schema, name: str) -> int | None:
    """The least value of an integer attribute, or of each item in a list."""
    if schema.source != "onnx":
        return None
    return 0 if name == "pads" and "kernel_shape" in schema.attributes else _LOWEST.get(name)
