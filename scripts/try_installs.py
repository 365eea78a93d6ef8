"""Install the last commit in clean environments outside the checkout, and use it there. Needs git and uv.

    python scripts/try_installs.py [wheel] [sdist] [git] [lowest]

`lowest` takes the oldest release of each dependency that pyproject.toml allows, and also runs the tests with them.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMANDS = [
    "--version",
    "m.onnx --screenshot window.png",
    "info m.onnx",
    "check m.onnx",
    *(f"render m.onnx -o graph.{kind}" for kind in ("svg", "png", "pdf", "dot", "html")),
    "run m.onnx -o out.npz",
    "extract m.onnx --output features -o head.onnx",
    "extract m.onnx --input features -o tail.onnx",
    "merge head.onnx tail.onnx -o whole.onnx",
    "simplify m.onnx -o simple.onnx",
    "convert m.onnx --precision fp16 --opset 19 -o half.onnx",
    "diff m.onnx m.onnx --run",
    "cost m.onnx",
    "ops Conv",
]
WIDGET = """
import shutil, onnxlens, onnxlens.assets as assets
assert "site-packages" in assets.__file__
shutil.copy(assets.EXAMPLE_MODEL, "m.onnx")
assert "image/svg+xml" in onnxlens.show("m.onnx")._repr_mimebundle_()[0]
"""
TEST_TOOLS = ["pytest", "pytest-qt", "pytest-timeout", "hypothesis", "onnxruntime", "huggingface_hub"]


def call(*words, **options):
    subprocess.run([str(word) for word in words], check=True, **options)


def attempt(kind, folder, clone):
    place = folder / kind
    call("uv", "venv", "--quiet", "--python", sys.executable, place)
    programs = place / ("Scripts" if os.name == "nt" else "bin")
    install = ["uv", "pip", "install", "--quiet", "--python", programs / "python"]
    sources = {
        "wheel": [next((clone / "dist").glob("*.whl"))],
        "sdist": [next((clone / "dist").glob("*.tar.gz"))],
        "git": [f"git+{clone.as_uri()}"],
        "lowest": ["--resolution", "lowest-direct", "--requirement", clone / "pyproject.toml", clone],
    }
    call(*install, *sources[kind])
    bare = {"cwd": place, "env": os.environ | {"PATH": str(programs), "ONNXLENS_HOME": str(place)}}  # no Node, no dot
    call(programs / "python", "-c", WIDGET, **bare)
    for command in COMMANDS:
        call(programs / "onnxlens", *command.split(), stdout=subprocess.DEVNULL, **bare)
    print(f"{kind}: the widget and {len(COMMANDS)} commands work", flush=True)
    if kind == "lowest":
        call(*install, *TEST_TOOLS)
        call(programs / "pytest", "-q", "tests/core", "tests/cli", "tests/viewer", cwd=clone)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call("git", "clone", "--quiet", ROOT, clone := folder / "clone")
        call("uv", "build", "--quiet", clone)
        for kind in sys.argv[1:] or ("wheel", "sdist", "git", "lowest"):
            attempt(kind, folder, clone)


if __name__ == "__main__":
    main()
