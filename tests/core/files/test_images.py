"""Images as inputs."""

import contextlib
import random
import struct
import zlib

import imagecodecs
import numpy as np
import onnx
import pytest
import tifffile
from PIL import Image, ImageOps

from onnxlens import LoadError
from onnxlens.core.files import arrays
from onnxlens.core.files.arrays import ImageOptions
from onnxlens.core.graph.types import ValueType

NOISE = np.random.default_rng(0).random((6, 10, 4))
DEEP = (NOISE * 65535).astype(np.uint16)
BYTES = (NOISE * 255).astype(np.uint8)
INK = np.pad(np.ones((2, 4), bool), ((2, 2), (3, 3)))


def tensor(*shape, element=onnx.TensorProto.FLOAT):
    return ValueType("tensor", element, shape)


def read(path, channels, dtype=np.float64, normalization="auto", size=("H", "W")):
    expected = tensor(*size, channels, element=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    return arrays.read_value(path, expected, image=ImageOptions("nhwc", normalization))


@pytest.fixture
def save(tmp_path):
    def write(pixels, suffix=".tif", **options):
        path = tmp_path / f"x{suffix}"
        if isinstance(pixels, Image.Image):
            pixels.save(path, **options)
        elif suffix == ".png":
            path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
        else:
            photometric = "rgb" if pixels.shape[-1] > 2 else "minisblack"
            pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
            tifffile.imwrite(path, pixels, **{"photometric": photometric} | options)
        return path

    return write


def with_chunk(png, name, data):
    """Adds a chunk after the header, which ends at byte 33."""
    chunk = struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
    png.write_bytes(png.read_bytes()[:33] + chunk + png.read_bytes()[33:])
    return png


@pytest.mark.parametrize(
    ("expected", "options", "shape", "pixel"),
    [
        (tensor("N", 3, 8, 6), ImageOptions(), (1, 3, 8, 6), [1, 0.2, 0]),
        (tensor(2, 8, 6, 3, element=onnx.TensorProto.UINT8), ImageOptions(), (2, 8, 6, 3), [255, 51, 0]),
        (tensor(1, 3, 5, "W"), ImageOptions(normalization="signed"), (1, 3, 5, 10), [1, -0.6, -1]),
        (tensor("N", "H", "W", "C"), ImageOptions("nhwc", "none", bgr=True), (1, 10, 20, 3), [0, 51, 255]),
        (tensor(3, 4, 4), ImageOptions(normalization="imagenet"), (3, 4, 4), [2.2489, -1.1429, -1.8044]),
        (tensor(1, 1, 4, 4), ImageOptions(normalization="none"), (1, 1, 4, 4), [106]),
    ],
)
def test_an_image_is_resized_laid_out_and_normalised(tmp_path, expected, options, shape, pixel):
    Image.new("RGB", (20, 10), (255, 51, 0)).save(tmp_path / "x.png")
    found = arrays.read_value(tmp_path / "x.png", expected, image=options)
    assert found.shape == shape
    assert np.moveaxis(found, shape.index(len(pixel), len(shape) - 3), -1).reshape(-1, len(pixel))[0].tolist() == (
        pytest.approx(pixel, abs=1e-4)
    )


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".gif", ".webp", ".tif"])
@pytest.mark.parametrize(("channels", "mode"), [(1, "L"), (3, "RGB"), (4, "RGBA")])
def test_a_plain_image_is_what_pillow_makes_of_it(save, suffix, channels, mode):
    path = save(Image.fromarray(BYTES[..., :3]), suffix)
    with Image.open(path) as image:
        wanted = np.atleast_3d(image.convert(mode).resize((7, 9), Image.Resampling.BILINEAR))
    np.testing.assert_array_equal(read(path, channels, np.uint8, size=(9, 7)), wanted)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("ink", [0, 255])
@pytest.mark.parametrize("kind", ["RGBA", "LA", "webp", "palette", "gif", "tif", "deep png", "deep tif", "float"])
def test_ink_that_is_only_in_alpha_is_seen(save, kind, ink, channels):
    pixels = np.dstack([np.full((*INK.shape, 3), ink), INK * 255]).astype(np.uint8)
    image, palette = Image.fromarray(pixels), Image.fromarray(INK.astype(np.uint8)).convert("P")
    palette.putpalette([ink] * 6)
    path = {
        "RGBA": lambda: save(image, ".png"),
        "LA": lambda: save(image.convert("LA"), ".png"),
        "webp": lambda: save(image, ".webp", lossless=True),
        "palette": lambda: save(palette, ".png", transparency=0),
        "gif": lambda: save(palette, ".gif", transparency=0, optimize=False),
        "tif": lambda: save(image),
        "deep png": lambda: save(pixels[..., 2:] * np.uint16(257), ".png"),
        "deep tif": lambda: save(pixels * np.uint16(257)),
        "float": lambda: save(pixels / np.float32(255)),
    }[kind]()
    np.testing.assert_allclose(read(path, channels), np.dstack([np.equal(INK, bool(ink))] * channels), atol=1e-6)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_colour_that_stands_for_transparency_is_background(save, bands, dtype):
    png = save(np.dstack([INK * 9] * bands).astype(dtype), ".png")
    found = read(with_chunk(png, b"tRNS", bytes(2 * bands)), 1, dtype)
    np.testing.assert_array_equal(found[..., 0], np.where(INK, 9, np.iinfo(dtype).max))


def test_partial_transparency_is_blended_and_an_unused_alpha_is_not(save):
    assert read(save(np.uint8([[[255, 0, 0, 51]]]), ".png"), 3, np.uint8).tolist() == [[[255, 204, 204]]]
    assert read(save(np.uint8([[[255, 0, 0, 0]]]), ".png"), 3, np.uint8).tolist() == [[[255, 0, 0]]]
    premultiplied = save(np.uint16([[[13107, 0, 0, 13107]]]), extrasamples=["assocalpha"])
    assert read(premultiplied, 3, np.uint8).tolist() == [[[255, 204, 204]]]


def test_four_channels_get_the_fourth_band(save):
    hidden = np.full((4, 4, 4), (9, 8, 7, 0), np.uint8)
    assert (read(save(hidden, ".png"), 4, np.uint8, size=(2, 2)) == (9, 8, 7, 0)).all()
    np.testing.assert_array_equal(read(save(BYTES[..., :2], ".png"), 4, np.uint8), BYTES[..., [0, 0, 0, 1]])
    np.testing.assert_array_equal(read(save(BYTES, extrasamples=["unspecified"]), 4, np.uint8), BYTES)
    assert (read(save(DEEP[..., :3], ".png"), 4)[..., 3] == 1).all()


@pytest.mark.parametrize("bands", [1, 3, 4])
@pytest.mark.parametrize(
    ("suffix", "options"), [(".png", {}), (".tif", {}), (".tif", {"compression": "lzw", "byteorder": ">"})]
)
def test_sixteen_bits_are_kept_by_each_normalisation(save, bands, suffix, options):
    pixels = DEEP[..., :bands]
    path, unit = save(pixels, suffix, **options), pixels / 65535
    np.testing.assert_array_equal(read(path, bands, np.uint16), pixels)
    np.testing.assert_array_equal(read(path, bands, np.uint8), np.rint(pixels / 257))
    wanted = {"auto": unit, "none": pixels, "byte": unit * 255, "unit": unit, "signed": unit * 2 - 1}
    if bands == 3:
        wanted["imagenet"] = (unit - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    for normalization, values in wanted.items():
        np.testing.assert_allclose(read(path, bands, normalization=normalization), values, atol=1e-12)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.uint32, np.float16, np.float32, np.float64])
def test_pixels_without_a_white_are_read_as_stored(save, dtype, bands):
    low, high = (-9, 999) if np.dtype(dtype).kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    pixels = (low + NOISE[..., :bands] * (high - low)).astype(dtype)
    for wanted in (dtype, np.float64):
        np.testing.assert_array_equal(read(save(pixels), bands, wanted), pixels)
    with pytest.raises(LoadError, match="does not say which value is white"):
        read(save(pixels), bands, normalization="unit")


def test_floats_from_0_to_1_can_be_normalised(save):
    path = save(NOISE[..., :3])
    np.testing.assert_allclose(read(path, 3, normalization="signed"), NOISE[..., :3] * 2 - 1)
    np.testing.assert_array_equal(read(path, 3, np.uint8), np.rint(NOISE[..., :3] * 255))
    np.testing.assert_allclose(read(path, 1)[..., 0], NOISE[..., :3] @ (0.299, 0.587, 0.114))


def test_labels_in_a_deep_file_reach_a_narrow_input_unchanged(save):
    np.testing.assert_array_equal(read(save(BYTES[..., :1].astype(np.uint16), ".png"), 1, np.uint8), BYTES[..., :1])


def test_tiff_planes_and_inverted_grey(save):
    planes = save(DEEP[..., :3].transpose(2, 0, 1), planarconfig="separate")
    np.testing.assert_array_equal(read(planes, 3, np.uint16), DEEP[..., :3])
    inverted = save(DEEP[..., :1], photometric="miniswhite")
    np.testing.assert_array_equal(read(inverted, 1, np.uint16), 65535 - DEEP[..., :1])


@pytest.mark.parametrize("size", [(3, 4), (13, 25), (6, 3), (1, 1)])
def test_resizing_keeps_the_depth(save, size):
    floats = NOISE[..., 0].astype(np.float32)
    wanted = np.asarray(Image.fromarray(floats).resize(size[::-1], Image.Resampling.BILINEAR))
    np.testing.assert_allclose(read(save(floats[..., None]), 1, size=size)[..., 0], wanted, atol=1e-6)
    np.testing.assert_allclose(read(save(DEEP[..., :1], ".png"), 1, size=size)[..., 0], wanted, atol=2 / 65535)
    assert (read(save(np.full((6, 10, 1), 2**32 - 3, np.uint32)), 1, np.uint32, size=size) == 2**32 - 3).all()


def test_cmyk_becomes_rgb(save):
    image = Image.frombytes("CMYK", (10, 6), BYTES.tobytes())
    wanted = np.asarray(image.convert("RGB"))
    np.testing.assert_array_equal(read(save(image), 3, np.uint8), wanted)
    np.testing.assert_allclose(read(save(BYTES * np.uint16(257), photometric="separated"), 3) * 255, wanted, atol=0.6)
    cyan = save(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), ".jpg")
    np.testing.assert_allclose(read(cyan, 3)[0, 0], (0, 1, 1), atol=0.01)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_turned_upright(save, orientation):
    exif, pixels = Image.Exif(), BYTES[..., :3]
    exif[0x0112] = orientation
    with Image.open(save(Image.fromarray(pixels), ".png", exif=exif)) as image:
        wanted = np.asarray(ImageOps.exif_transpose(image))
    for each in (pixels, pixels * np.uint16(257)):
        png = with_chunk(save(each, ".png"), b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
        for path in (png, save(each, extratags=[(0x0112, "H", 1, orientation)])):
            np.testing.assert_array_equal(read(path, 3, np.uint8), wanted)


@pytest.mark.parametrize(
    ("pixels", "options", "message"),
    [
        (np.zeros((4, 4, 5), np.uint16), {"photometric": "minisblack", "planarconfig": "contig"}, "5 bands"),
        (DEEP[..., :3], {"photometric": "cielab"}, "colour space CIELAB"),
        (np.zeros((4, 4, 1), np.complex64), {}, "complex64"),
        (NOISE[..., :1] * 300, {}, "which value is white"),
    ],
)
def test_what_cannot_be_read_with_its_contents_is_refused(save, pixels, options, message):
    with pytest.raises(LoadError, match=message):
        read(save(pixels, **options), 3, np.uint8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("suffix", "options"), [(".png", {}), (".tif", {}), (".tif", {"compression": "lzw"})])
@pytest.mark.parametrize("pixels", [BYTES[..., :3], DEEP], ids=["8", "16"])
def test_a_damaged_file_raises_nothing_but_a_load_error(save, pixels, suffix, options):
    path, rng = save(pixels, suffix, **options), random.Random(0)
    whole = path.read_bytes()
    for _ in range(100):
        damaged = bytearray(whole[: rng.choice([None, None, rng.randrange(1, len(whole))])])
        damaged[rng.randrange(min(len(damaged), 250))] = rng.randrange(256)
        path.write_bytes(damaged)
        with contextlib.suppress(LoadError):
            assert read(path, 3, size=(4, 4)).shape == (4, 4, 3)
