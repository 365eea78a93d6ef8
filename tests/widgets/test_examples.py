"""The example notebooks run, and a notebook that was run can be read without a kernel."""

from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_it_runs_and_converts_with_a_picture(path, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(path, as_version=4)
    if any("import torch" in cell.source for cell in notebook.cells) and not find_spec("torch"):
        pytest.skip("PyTorch is not installed, since it is large: see .ci/run")
    NotebookClient(notebook, resources={"metadata": {"path": EXAMPLES}}, store_widget_state=False).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    assert any("stem_conv" in output.get("data", {}).get("image/svg+xml", "") for output in outputs)
    assert "data:image/svg+xml" in HTMLExporter().from_notebook_node(notebook)[0].partition("<body")[2]
    assert len(nbformat.writes(notebook)) < 100_000
