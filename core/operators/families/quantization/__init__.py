"""To and from quantised types, and the operators that compute on them."""

from functools import partial

from onnxlens.core.operators.families.quantization.packing import matrix_size, table_size
from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "quantization")

declare("QuantizeLinear", Trait.QUANTISER, Trait.KEEPS_TYPES, output_scale=1)
declare("DequantizeLinear DequantizePacked", Trait.QUANTISER, Trait.DEQUANTISES, Trait.KEEPS_TYPES)
declare("DynamicQuantizeLinear", Trait.QUANTISER, Trait.KEEPS_TYPES, Trait.UNSCALED)
declare("Pack Unpack")
declare("MatMulInteger", Trait.UNSCALED, category="layer")
declare("ConvInteger", Trait.UNSCALED, Trait.CONVOLVES, Trait.HAS_FILTERS, category="layer")
declare("QLinearMatMul", category="layer", output_scale=6)
declare("QLinearConv", Trait.CONVOLVES, Trait.HAS_FILTERS, category="layer", output_scale=6)

runtime = partial(declare, domain=MICROSOFT)
runtime("QuantizeLinear", Trait.QUANTISER, Trait.KEEPS_TYPES, output_scale=1)
runtime("DequantizeLinear", Trait.QUANTISER, Trait.DEQUANTISES, Trait.KEEPS_TYPES)
runtime("GatherBlockQuantized", unpacked_size=table_size)
runtime("MatMulIntegerToFloat DynamicQuantizeMatMul MatMulInteger16", category="layer")
runtime("MatMulNBits MatMulBnb4", category="layer", unpacked_size=matrix_size)
runtime("QLinearConv", Trait.CONVOLVES, Trait.HAS_FILTERS, category="layer", output_scale=6)
runtime("QGemm", category="layer", output_scale=7)
runtime("QLinearAdd QLinearMul", category="math", output_scale=6)
runtime("QLinearWhere", category="logic", output_scale=7)
runtime("QLinearConcat", category="data", output_scale=0)
runtime("QLinearSigmoid QLinearLeakyRelu QLinearSoftmax", category="activation", output_scale=3)
runtime("QLinearAveragePool QLinearGlobalAveragePool QLinearReduceMean", category="pool", output_scale=3)
