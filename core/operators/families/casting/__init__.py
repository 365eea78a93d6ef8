"""Conversions between element types."""

from onnxlens.core.operators.record import Family, Trait

declare = Family(__name__, "shape")

_ROUNDING = {"round_mode": "up down nearest"}

declare("Cast", Trait.RESCALES, Trait.ELEMENTWISE, Trait.CASTS, Trait.KEEPS_AXES, choices=_ROUNDING)
declare("CastLike", Trait.CASTS, Trait.KEEPS_AXES, Trait.REDUCES, choices=_ROUNDING)
declare("BitCast", Trait.KEEPS_TYPES)
