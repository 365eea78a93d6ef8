"""The cost of quantised layers."""

from functools import partial

from onnxlens.core.operators.cost_context import cost_rule
from onnxlens.core.operators.families.convolution.cost import convolution_cost
from onnxlens.core.operators.families.matrices.cost import product_cost
from onnxlens.core.operators.record import MICROSOFT

cost_rule("MatMulInteger QLinearMatMul")(product_cost)
cost_rule("QGemm MatMulNBits MatMulBnb4 DynamicQuantizeMatMul MatMulIntegerToFloat", domain=MICROSOFT)(product_cost)
cost_rule("MatMulInteger16", domain=MICROSOFT)(product_cost)
cost_rule("ConvInteger")(convolution_cost)
cost_rule("QLinearConv")(partial(convolution_cost, weights=3))
cost_rule("QLinearConv", domain=MICROSOFT)(partial(convolution_cost, weights=3))
