import os

import pytest


@pytest.fixture
def effort():
    """How many times more than usual to try. Set ONNXLENS_EFFORT, with --timeout=0, for a long run."""
    return int(os.environ.get("ONNXLENS_EFFORT", "1"))
