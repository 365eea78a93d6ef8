"""Take the window's pictures in assets/screenshots.

PYTHONPATH=tests QT_QPA_PLATFORM=offscreen QT_SCALE_FACTOR=1.5 python scripts/make_screenshots.py
"""

import shutil
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from PIL import Image

from onnxlens.core.workbench.settings import Settings
from onnxlens.viewer.app import application
from support.desktop import Desktop
from support.named import model_path

FOLDER = Path(__file__).parent.parent / "assets" / "screenshots"
SIZE = (1360, 800)


def keep(desktop, name):
    desktop.settle()
    desktop.window.toast.hide()
    desktop.window.grab().save(str(path := FOLDER / f"{name}.png"))
    Image.open(path).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(path, optimize=True)
    desktop.close()


def main():
    application()
    with tempfile.TemporaryDirectory() as scratch:
        plain, quantised = (
            shutil.copy(model_path(name, scratch), Path(scratch, f"{name}.onnx")) for name in ("MiniLM", "MiniLM-int8")
        )

        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"), scratch)
        desktop = Desktop(Settings(theme="light"), SIZE).open(plain)
        desktop.keys("F5")
        desktop.enter("text", "the cat sat on the mat")
        desktop.click("/encoder/layer.0/attention/self/Softmax")
        desktop.keys("T")
        desktop.bench.reveal(desktop.node("/encoder/layer.0/attention/self/Div"))
        keep(desktop, "window")

        desktop = Desktop(Settings(theme="light", outline=False), SIZE).open(model_path("decoder-32", scratch))
        keep(desktop, "decoder")

        desktop = Desktop(Settings(theme="dark", outline=False), SIZE).open(plain)
        desktop.command("Compare values with another model")
        desktop.choose_file(quantised)
        desktop.choose_row("/intermediate/dense/MatMul")
        keep(desktop, "errors")


if __name__ == "__main__":
    main()
