"""Files that ship with onnxlens: the theme, fonts, icons and an example model."""

from pathlib import Path

FOLDER = Path(__file__).parent
EXAMPLE_MODEL = FOLDER / "example.onnx"
