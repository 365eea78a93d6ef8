"""Inputs against those of transformers' own processors. The real exports need ONNXLENS_EFFORT and ONNXLENS_EXPORTS."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import onnxlens
from onnxlens.core.inputs.labels import labels_for
from onnxlens.core.inputs.roles import roles_of
from support.effort import EFFORT
from support.real_inputs import saved, write_wav

EXPORTS = Path(os.environ.get("ONNXLENS_EXPORTS", ""))
on_exports = pytest.mark.skipif(EFFORT == 1 or not EXPORTS.name, reason="set ONNXLENS_EFFORT and ONNXLENS_EXPORTS")
OPEN = "(float[N, 3, H, W] pixel_values) => (float[N, 3, H, W] y) { y = Neg(pixel_values) }"
CROP = {"do_center_crop": True}
PROCESSORS = [
    ("ViT", {"size": 24}),
    ("ConvNext", {"size": 28, "crop_pct": 0.9}),
    ("ConvNext", {"size": 384, "crop_pct": 0.875}),
    ("CLIP", {"size": 24, "crop_size": 24} | CROP),
    ("DeiT", {"size": 32, "crop_size": 27} | CROP),
    ("MobileViT", {"size": 36, "crop_size": 32} | CROP),
    ("MobileNetV2", {"size": {"shortest_edge": 32}, "crop_size": {"height": 28, "width": 20}}),
    ("PoolFormer", {"size": 24, "crop_size": 24}),
    ("Levit", {"size": 28, "crop_size": 28}),
    ("Detr", {"size": {"shortest_edge": 30, "longest_edge": 100}}),
    ("Detr", {"size": {"shortest_edge": 30, "longest_edge": 40}}),
]


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers", reason="transformers is not installed")


def test_pictures(transformers, tmp_path):
    """Each preset as transformers writes it today, and with the plain numbers of older files."""
    model = saved(tmp_path, OPEN)
    for shape in [(45, 71, 3), (70, 41, 3)]:
        photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
        photo.save(tmp_path / "photo.png")
        for name, options in PROCESSORS:
            processor = getattr(transformers, f"{name}ImageProcessorPil")(**options)
            expected, written = (
                processor(photo, return_tensors="np")["pixel_values"],
                json.loads(processor.to_json_string()),
            )
            for preset in (written, written | options):
                (tmp_path / "preprocessor_config.json").write_text(json.dumps(preset))
                found = onnxlens.make_inputs(model, image=tmp_path / "photo.png")["pixel_values"]
                np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=f"{name} {options}")


def test_sound(transformers, tmp_path):
    header = "(float[B, T] input_values, int64[B, T] attention_mask) => (float[B, T] y)"
    model = saved(tmp_path, header + " { y = Neg(input_values) }")
    (extractor := transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True)).save_pretrained(tmp_path)
    samples = np.random.default_rng(0).integers(-9000, 20000, 500)
    found = onnxlens.make_inputs(model, audio=write_wav(tmp_path / "a.wav", samples))
    for name, expected in extractor(samples / 32768, sampling_rate=16000, return_tensors="np").items():
        np.testing.assert_allclose(found[name], expected, atol=1e-5)


def test_text(transformers, tmp_path):
    header = "(int64[B, T] input_ids, int64[B, T] attention_mask, int64[B, T] token_type_ids) => (int64[B, T] y)"
    model = saved(tmp_path, header + " { y = Neg(input_ids) }")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cafe", "##s", "!"]
    tokenizer = transformers.BertTokenizer({word: k for k, word in enumerate(words)})
    tokenizer("the", padding="max_length", max_length=4, truncation=True)  # the file keeps these, as MiniLM's does
    tokenizer.save_pretrained(tmp_path)
    text = "The Cafés [MASK] 猫!"
    np.testing.assert_equal(dict(onnxlens.make_inputs(model, text=text)), dict(tokenizer(text, return_tensors="np")))


@on_exports
@pytest.mark.parametrize("file", ["legacy.onnx", "dynamo.onnx"])
@pytest.mark.parametrize(("folder", "processor"), [("resnet-50", "ConvNext"), ("vit", "ViT")])
def test_a_cat_is_a_cat(transformers, folder, processor, file):
    model, cat = onnxlens.load(EXPORTS / folder / file), EXPORTS / "photos/chelsea.jpg"
    inputs = onnxlens.make_inputs(model, image=cat)
    theirs = getattr(transformers, f"{processor}ImageProcessorPil").from_pretrained(EXPORTS / folder)
    np.testing.assert_allclose(inputs["pixel_values"], theirs(Image.open(cat))["pixel_values"], atol=1e-5)
    assert labels_for(roles_of(model)).name(onnxlens.run(model, inputs)["logits"].argmax()).endswith(" cat")


@on_exports
@pytest.mark.parametrize("text", ["The capital of France is", "def fibonacci(n):\n", "Naïve 猫 🙂 once"])
def test_the_tokens_are_those_of_greedy_decoding(transformers, text):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    prompt = transformers.AutoTokenizer.from_pretrained(EXPORTS / "smollm2")(text, return_tensors="pt")
    module = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    expected = module.generate(**prompt, do_sample=False, max_new_tokens=8)[0].tolist()
    model = onnxlens.load(EXPORTS / "smollm2/legacy.onnx")
    inputs = onnxlens.make_inputs(model, text=text)
    tokens = inputs["input_ids"][0].tolist()
    while len(tokens) < len(expected):
        inputs = onnxlens.next_inputs(model, inputs, onnxlens.run(model, inputs))
        tokens.append(inputs["input_ids"].item())
    assert tokens == expected
