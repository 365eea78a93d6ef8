"""The idioms, by name."""

from onnxlens.core.patterns.idiom import Idiom
from onnxlens.core.patterns.idioms.activations import GELU, SILU
from onnxlens.core.patterns.terms import Call

IDIOMS: tuple[Idiom, ...] = (GELU, SILU)
_BY_NAME = {name: idiom for idiom in IDIOMS for name in (idiom.name, *idiom.aliases)}


def idiom_of(call: Call) -> Idiom | None:
    return _BY_NAME.get(call.op_type) if call.domain is None else None
