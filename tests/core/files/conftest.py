import os

import pytest

from onnxlens.core.files import disk


@pytest.fixture(params=["held", "reopened", "reopened, no hard links"])
def descriptors(request, monkeypatch):
    """Runs a test also the way Windows needs it: no file is held open, and there is no positioned read."""
    if request.param != "held":
        monkeypatch.setattr(disk, "MAX_HELD", 0)
        monkeypatch.delattr(os, "preadv", raising=False)
    if request.param.endswith("no hard links"):

        def refuse(*arguments):
            raise OSError(1, "Operation not permitted")

        monkeypatch.setattr(os, "link", refuse)
    return request.param
