"""The real models that tests and benchmarks refer to by name, and the public corpus."""

import os
from pathlib import Path

import onnx

_ON_THE_HUB = {
    "MiniLM": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "MiniLM-int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "Piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "Kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
_LOCAL = {path.stem: path for path in sorted((Path(__file__).parent / "models").glob("*.onnx"))}
_LOCAL["ResNet-50"] = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
_GENERATED = {"decoder-126": (126, False), "nameless": (32, True)}

NAMES = [*_ON_THE_HUB, *_LOCAL, *_GENERATED]
CORPUS = Path(os.environ["ONNXLENS_CORPUS"]).resolve() if os.environ.get("ONNXLENS_CORPUS") else None


class UnavailableError(Exception):
    pass


def model_path(name, scratch):
    """Where a named model is. It is downloaded, or written into the folder `scratch`, on first use."""
    if name in _LOCAL:
        return _LOCAL[name]
    if name in _GENERATED:
        return decoder(*_GENERATED[name], scratch)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(*_ON_THE_HUB[name])
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(*_ON_THE_HUB[name]))
    except Exception as error:
        raise UnavailableError(f"{name} could not be downloaded: {error}") from error


def decoder(layers, nameless, scratch):
    from support import make_model

    path = Path(scratch) / f"{'nameless' if nameless else 'decoder'}-{layers}.onnx"
    if not path.exists():
        model = make_model.deep(layers)
        if nameless:
            make_model.strip_names(model)
        path.write_bytes(model.SerializeToString())
    return path


def corpus_files():
    return sorted(CORPUS.rglob("*.onnx")) if CORPUS else []
