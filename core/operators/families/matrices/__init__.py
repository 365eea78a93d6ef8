"""Matrix products."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "layer")

declare("MatMul Einsum", Trait.CONTRACTS)
declare("Gemm", Trait.CONTRACTS, Trait.SCORES)
declare("GroupedMatMul")
declare("Det", Trait.MULTIPLIES, category="math")
declare("FusedGemm FusedMatMul TransposeMatMul GemmFastGelu MoE QMoE", domain=MICROSOFT)
declare("Inverse", Trait.MULTIPLIES, domain=MICROSOFT, category="math")
