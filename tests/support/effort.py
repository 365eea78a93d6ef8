"""How long the random tests run. ONNXLENS_EFFORT multiplies their rounds, and ONNXLENS_SEED gives other ones."""

import os

EFFORT = int(os.environ.get("ONNXLENS_EFFORT", "1"))
SEED = int(os.environ.get("ONNXLENS_SEED", "0"))
