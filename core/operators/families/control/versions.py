"""How these operators move between opsets."""

from onnxlens.core.operators.opset_rewriter import downgrade, unrelated, upgrade

upgrade("Scan", at=9)(unrelated)
downgrade("Scan", at=9)(unrelated)
