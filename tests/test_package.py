import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import onnxlens

ROOT = Path(__file__).parent.parent
PACKAGES = ("core", "viewer", "widgets", "assets")
NOT_SHIPPED = ("__pycache__", "screenshots", "web")


def test_every_public_name_is_there():
    assert [name for name in onnxlens.__all__ if getattr(onnxlens, name) is None] == []


def test_importing_the_package_loads_nothing_heavy():
    program = "import onnxlens, sys; assert not {'numpy', 'onnx', 'PySide6'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_wheel_has_everything_and_works_on_its_own(tmp_path):
    """Built by way of the sdist, from a copy without the symlinks that only static checkers need."""
    source, unpacked = tmp_path / "source", tmp_path / "unpacked"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "onnxlens", source / "onnxlens", ignore=shutil.ignore_patterns("__pycache__", *PACKAGES))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        path.relative_to(source).as_posix().removeprefix("onnxlens/")
        for name in (*PACKAGES, "onnxlens")
        for path in (source / name).rglob("*")
        if path.is_file() and not set(path.relative_to(source).parts) & set(NOT_SHIPPED)
    }
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name.removeprefix("onnxlens/") for name in wheel.namelist() if name.startswith("onnxlens/")} == expected
        wheel.extractall(unpacked)
    program = (
        "import onnxlens.assets as assets, onnxlens.cli as cli\n"
        "assert 'unpacked' in assets.__file__\n"
        "raise SystemExit(cli.main([str(assets.EXAMPLE_MODEL), '--screenshot', 'window.png']))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=unpacked, env=os.environ | {"PATH": ""}, check=True)
    assert (unpacked / "window.png").stat().st_size > 10_000
