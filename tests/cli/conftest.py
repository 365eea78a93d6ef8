from typing import NamedTuple

import pytest

from onnxlens.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def onnxlens_says(capsys):
    """Runs the command line with these arguments."""
    return lambda *arguments: Outcome(main([str(each) for each in arguments]), *capsys.readouterr())
