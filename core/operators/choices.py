"""The values that attributes may take, which schemas give only in prose."""

from onnxlens.core.operators.schema import Schema

_COORDINATES = "half_pixel half_pixel_symmetric:19- pytorch_half_pixel align_corners asymmetric"
_SCATTER = "none add mul max:18- min:18- mean:29-"
_WORDS = {  # 'word:first-last' holds only in those versions of the operator
    "auto_pad": "NOTSET SAME_UPPER SAME_LOWER VALID",
    "direction": "forward reverse bidirectional",
    "post_transform": "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT",
    "kernel_type": "LINEAR POLY RBF SIGMOID",
    "aggregate_function": "SUM AVERAGE MIN MAX",
    "BitShift.direction": "LEFT RIGHT",
    "Cast.round_mode": "up down nearest",
    "CastLike.round_mode": "up down nearest",
    "CastMap.cast_to": "TO_FLOAT TO_STRING TO_INT64",
    "CastMap.map_form": "DENSE SPARSE",
    "CausalConvWithState.activation": "none silu swish",
    "DepthToSpace.mode": "DCR CRD",
    "GeGLU.approximate": "none tanh",
    "Gelu.approximate": "none tanh",
    "GridSample.mode": "linear:20- bilinear:-19 nearest cubic:20- bicubic:-19",
    "GridSample.padding_mode": "zeros border reflection",
    "ImageDecoder.pixel_format": "RGB BGR Grayscale",
    "LinearAttention.update_rule": "linear gated delta gated_delta",
    "Momentum.mode": "standard nesterov",
    "NegativeLogLikelihoodLoss.reduction": "none sum mean",
    "Normalizer.norm": "MAX L1 L2",
    "Pad.mode": "constant reflect edge wrap:19-",
    "Resize.coordinate_transformation_mode": f"{_COORDINATES} tf_half_pixel_for_nn:-12 tf_crop_and_resize",
    "Resize.keep_aspect_ratio_policy": "stretch not_larger not_smaller",
    "Resize.mode": "nearest linear cubic:11-",
    "Resize.nearest_mode": "round_prefer_floor round_prefer_ceil floor ceil",
    "RoiAlign.coordinate_transformation_mode": "half_pixel output_half_pixel",
    "RoiAlign.mode": "avg max",
    "ScatterElements.reduction": _SCATTER,
    "ScatterND.reduction": _SCATTER,
    "SoftmaxCrossEntropyLoss.reduction": "none sum mean",
    "SpaceToDepth.mode": "DCR CRD",
    "StringNormalizer.case_change_action": "NONE LOWER UPPER",
    "TensorScatter.mode": "linear circular",
    "TfIdfVectorizer.mode": "TF IDF TFIDF",
    "Upsample.mode": "nearest linear:7- bilinear:-6",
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
    listed = _WORDS.get(f"{schema.name}.{name}", "") if schema.source == "onnx" else ""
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
