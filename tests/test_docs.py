import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.cli import _SUBCOMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if SAMPLE.search(page.read_text("utf-8"))], ids=name_of)
def test_the_samples_run(page, tmp_path):
    """In a process of their own, since some register operators and kernels for good."""
    shutil.copy(EXAMPLE_MODEL, tmp_path / "model.onnx")
    (tmp_path / "samples.py").write_text("\n".join(SAMPLE.findall(page.read_text("utf-8"))), "utf-8")
    subprocess.run([sys.executable, "samples.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_public_name_and_subcommand_is_in_the_manual():
    pages = {name: (ROOT / "docs" / name).read_text("utf-8") for name in ("python.md", "command-line.md")}
    assert [name for name in onnxlens.__all__ if not re.search(rf"`(onnxlens\.)?{name}`", pages["python.md"])] == []
    assert [name for name in _SUBCOMMANDS if not re.search(rf"`(onnxlens )?{name}\b", pages["command-line.md"])] == []
