"""Environments with only another build of ONNX Runtime and NumPy. They are made on first use, in the user's cache."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import platformdirs
from filelock import FileLock

from support.named import UnavailableError

WHEELS = {
    "1.16": ["onnxruntime==1.16.3", "numpy==1.24.4"],  # there is none for a Python after 3.11
    "openvino": ["onnxruntime-openvino==1.24.1", "numpy"],
}


def python_with(name):
    cache = Path(os.environ.get("ONNXLENS_RUNTIMES") or platformdirs.user_cache_dir("onnxlens-tests"))
    folder = cache / "-".join([*WHEELS[name], sys.implementation.cache_tag]).replace("==", "-")
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):  # tests run in parallel
            if not ((folder / "complete").exists() and python.exists()):
                venv.create(folder, clear=True, symlinks=sys.platform != "win32")
                _install(python, WHEELS[name])
                (folder / "complete").touch()
    except (OSError, subprocess.SubprocessError) as error:
        reason = getattr(error, "stderr", None) or error
        raise UnavailableError(f"No environment with {WHEELS[name][0]} could be made: {reason}") from error
    return python


def _install(python, wheels):
    command = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--only-binary", ":all:"]
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run([*command, "--no-compile", *wheels], check=True, capture_output=True, text=True, env=environment)
