"""Operators that read shapes, or rearrange elements without looking at them."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "shape")

declare("Shape Size", Trait.READS_SHAPE, Trait.REDUCES)
declare("Identity", Trait.MOVES, Trait.MAY_IDLE, Trait.KEEPS_AXES)
declare("Reshape Flatten Squeeze Transpose", Trait.MOVES)
declare("Expand", Trait.MOVES, Trait.MAY_IDLE)
declare("Unsqueeze", Trait.MOVES, Trait.ADDS_AXES)
declare("DepthToSpace SpaceToDepth", Trait.MOVES, choices={"mode": "DCR CRD"})
declare("Concat", Trait.JOINS, category="data")
declare("Split Tile CenterCropPad Crop ReverseSequence Trilu", Trait.MOVES, category="data")
declare("Pad", Trait.MOVES, Trait.MAY_IDLE, category="data", choices={"mode": "constant reflect edge wrap:19-"})
declare("MemcpyFromHost MemcpyToHost", category="math")
declare("Trilu", Trait.MOVES, domain=MICROSOFT, category="data")
