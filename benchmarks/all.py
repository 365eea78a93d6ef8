"""Every benchmark, one after another. It exits with 1 if any target is missed.

pip install ".[dev,benchmarks]"
xvfb-run -s "-screen 0 1600x1000x24" python benchmarks/all.py
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve()


def main():
    environment, missed = os.environ | {"PYTHONPATH": str(HERE.parent.parent / "tests")}, []
    for script in sorted(set(HERE.parent.glob("*.py")) - {HERE}):
        print(f"\n== {script.stem}", flush=True)
        if subprocess.run([sys.executable, script], env=environment, check=False).returncode:
            missed.append(script.stem)
    print(f"\nA target was missed in: {', '.join(missed)}" if missed else "\nAll targets were met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
