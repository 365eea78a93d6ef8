import shutil

import pytest

from onnxlens.assets import EXAMPLE_MODEL
from support.desktop import Desktop


@pytest.fixture
def desktop(qtbot):
    """An empty window. The test fails if the window met an error that it did not expect."""
    opened = Desktop()
    yield opened
    opened.close()


@pytest.fixture
def example(desktop, tmp_path):
    """The window with a copy of the bundled example open."""
    return desktop.open(shutil.copy(EXAMPLE_MODEL, tmp_path / "example.onnx"))
