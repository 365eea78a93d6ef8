"""Reading and writing elements by position."""

from onnxlens.core.operators.record import Family, Trait

declare = Family(__name__, "data")

_REDUCTIONS = {"reduction": "none add mul max:18- min:18- mean:29-"}

declare("Slice DynamicSlice Gather GatherElements GatherND Compress", Trait.MOVES)
declare("Scatter NonZero Unique")
declare("ScatterElements", choices=_REDUCTIONS, former_name="Scatter")
declare("ScatterND", choices=_REDUCTIONS)
declare("TensorScatter", choices={"mode": "linear circular"})
declare("OneHot", Trait.COUNTS, Trait.ADDS_AXES)
declare("TopK", category="pool")
