"""The idioms, by name."""

from onnxlens.core.operators.schemas import schemas
from onnxlens.core.patterns.idiom import Idiom
from onnxlens.core.patterns.idioms.activations import GELU, HARD_SWISH, MISH, SILU
from onnxlens.core.patterns.idioms.attention import ATTENTION, REPEAT_KV
from onnxlens.core.patterns.idioms.layers import LINEAR, SQUEEZE_EXCITATION
from onnxlens.core.patterns.idioms.normalisations import L2_NORM, LAYER_NORM, RMS_NORM
from onnxlens.core.patterns.idioms.rotary import ROTARY
from onnxlens.core.patterns.terms import Call

# Where two end in the same node, the larger comes first.
IDIOMS: tuple[Idiom, ...] = (
    ATTENTION,
    SQUEEZE_EXCITATION,
    ROTARY,
    REPEAT_KV,
    LAYER_NORM,
    RMS_NORM,
    L2_NORM,
    GELU,
    SILU,
    HARD_SWISH,
    MISH,
    LINEAR,
)
_BY_NAME = {name: idiom for idiom in IDIOMS for name in (idiom.name, *idiom.aliases)}


def is_hidden(op_type: str) -> bool:
    """Whether ONNX has an operator of an idiom's name that takes more than the idiom does."""
    idiom = _BY_NAME.get(op_type)
    return idiom is not None and any(
        len(schema.inputs) > len(idiom.inputs) or not schema.attributes.keys() <= idiom.settings.keys()
        for schema in schemas.versions(op_type, "")
    )


def idiom_named(name: str) -> Idiom | None:
    return _BY_NAME.get(name)


def idiom_of(call: Call) -> Idiom | None:
    return idiom_named(call.op_type) if call.domain is None else None
