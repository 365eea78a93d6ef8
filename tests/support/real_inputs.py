"""Tiny models that take text, pictures or sound, each in a folder with the files that Hugging Face would put there."""

import json
import shutil
import wave
from pathlib import Path

import numpy as np
from PIL import Image

import onnxlens
from support.running import parse

WORDS = ["[UNK]", "the", "cat", "sat", "on", "mat", "<b>&amp;", *(f"w{k}" for k in range(57))]
COLOURS = ["red", "green", "<i>blue</i>"]
CLASSIFIER = """(float[N, 3, 16, 16] pixel_values) => (float[N, 3] logits) {
    maps = Relu(pixel_values)  pooled = GlobalAveragePool(maps)  logits = Flatten(pooled)
}"""
STREAM = """(float[B, T] input, float[2, B, 4] state, int64 sr) => (float[B, 1] output, float[2, B, 4] stateN)
<int64 wide = {16000}> {
    is_wide = Equal(sr, wide)  mean = ReduceMean <axes = [1]> (input)
    output = Where(is_wide, mean, mean)  stateN = Add(state, mean)
}"""


def write_tokenizer(path, words=WORDS, **more):
    model = {"type": "WordLevel", "vocab": {word: k for k, word in enumerate(words)}, "unk_token": words[0]}
    path.write_text(json.dumps({"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model} | more))
    return path


def decoder(folder):
    """With a cache, one folder below its tokenizer."""
    (folder / "onnx").mkdir()
    write_tokenizer(folder / "tokenizer.json")
    return onnxlens.load(shutil.copy(Path(__file__).parent / "models/decoder-2.onnx", folder / "onnx/model.onnx"))


def saved(folder, text, **files):
    """Each keyword names a JSON file."""
    parse(text).save(folder / "model.onnx")
    for name, settings in files.items():
        (folder / f"{name}.json").write_text(json.dumps(settings))
    return onnxlens.load(folder / "model.onnx")


def classifier(folder):
    """It says which colour a picture has most of. `photos` has one of each."""
    (folder / "photos").mkdir()
    for name, colour in (("1.png", "red"), ("2.png", "lime"), ("10.png", "blue")):
        Image.new("RGB", (48, 24), colour).save(folder / "photos" / name)
    preset = {"size": 16, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    return saved(folder, CLASSIFIER, preprocessor_config=preset, config={"id2label": dict(enumerate(COLOURS))})


def write_wav(path, samples, rate=16000):
    samples = np.asarray(samples, "<i2")
    with wave.open(str(path), "wb") as file:
        file.setparams((samples[0].size, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return path
