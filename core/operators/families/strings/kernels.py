"""Text, and images in their file formats."""

import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.kernel_helpers import plain, require_rank
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin

_RE2_CLASSES = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\s": r"\t\n\f\r ",
    r"\S": r"\x00-\x08\x0b\x0e-\x1f!-\U0010ffff",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-/:-@\[-\^`{-\U0010ffff",
}

plain("StringConcat", lambda a, b: np.array(np.add(a, b), object))


@builtin("StringSplit")
def string_split(node: KernelNode) -> Compute:
    delimiter, most = node.string("delimiter", "") or None, node.integer("maxsplit", -1)

    def compute(x: Array) -> tuple[Array, Array]:
        rows = [word.split(delimiter, most) for word in x.flat]
        width = max(map(len, rows), default=0)
        parts = np.array([row + [""] * (width - len(row)) for row in rows], object)
        return parts.reshape(*x.shape, width), np.array([len(row) for row in rows], np.int64).reshape(x.shape)

    return compute


def _in_python_syntax(source: str) -> str:
    """In RE2, the classes such as \\w are ASCII though case folding is not, and $ matches only at the very end."""
    multiline = re.search(r"\(\?[a-zA-Z]*m", source)

    def translate(match: re.Match[str]) -> str:
        token = match[0]
        if token.startswith("["):
            return re.sub(r"\\.", lambda inner: _RE2_CLASSES.get(inner[0], inner[0]), token)
        if token in _RE2_CLASSES:
            return f"[{_RE2_CLASSES[token]}]"
        return {r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", r"\z": r"\Z", "$": "$" if multiline else r"\Z"}.get(token, token)

    return re.sub(r"\\.|\$|\[\^?\]?(?:\\.|[^\\\]])*\]", translate, source)


@builtin("RegexFullMatch")
def regex_full_match(node: KernelNode) -> Compute:
    source: str = node.string("pattern")
    if re.search(r"\[:\^?\w+:\]", source):  # Python would read it as a plain set, and refuses RE2's other extras
        raise ValueError("attribute 'pattern' has a POSIX character class, which is not supported")
    try:
        pattern = re.compile(_in_python_syntax(source))
    except re.error as error:
        raise ValueError(f"attribute 'pattern' is not supported: {error}") from None
    return lambda x: np.array([pattern.fullmatch(word) is not None for word in x.flat], bool).reshape(x.shape)


@builtin("StringNormalizer")
def string_normalizer(node: KernelNode) -> Compute:
    cases: dict[str, Callable[[str], str]] = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}
    change = cases[node.choice("case_change_action", cases)]
    fold = cases["NONE" if node.flag("is_case_sensitive") else "LOWER"]
    stopwords = set(map(fold, node.strings("stopwords", None) or ()))
    if re.match(r"(tr|az|lt)(?![a-z])", node.string("locale", "").lower()):
        raise ValueError("attribute 'locale' names a language with its own rules of case, which is not supported")

    def compute(x: Array) -> Array:
        if x.shape[:-1] not in ((), (1,)) or not x.ndim:
            raise ValueError("the input must have the shape [C] or [1, C]")
        words = [change(word) for word in x.flat if fold(word) not in stopwords]
        return np.array(words or [""], object).reshape(*x.shape[:-1], -1)

    return compute


@builtin("TfIdfVectorizer")
def count_ngrams(node: KernelNode) -> Compute:
    shortest: int = node.integer("min_gram_length", minimum=1)
    longest: int = node.integer("max_gram_length", minimum=shortest)
    skips: int = node.integer("max_skip_count", minimum=0)
    starts: list[int] = node.integers("ngram_counts", minimum=0)
    columns: list[int] = node.integers("ngram_indexes", minimum=0)
    mode, weights = node.choice("mode", ("TF", "IDF", "TFIDF")), node.numbers("weights", None)
    pool: list[Any] = node.strings("pool_strings", [])
    if not pool:
        pool = node.integers("pool_int64s")
    grams = [
        tuple(pool[at : at + length])
        for length, (start, stop) in enumerate(zip(starts, [*starts[1:], len(pool)], strict=True), 1)
        for at in range(start, stop, length)
    ]
    if len(grams) != len(columns):
        raise ValueError(f"attribute 'ngram_indexes' must have one value for each of the {len(grams)} n-grams")
    column_of = dict(zip(grams, columns, strict=True))
    factors = np.ones(max(columns) + 1, np.float32)
    if weights and mode != "TF":
        if len(weights) != len(columns):
            raise ValueError(f"attribute 'weights' must have one value for each of the {len(grams)} n-grams")
        factors[columns] = weights

    def compute(x: Array) -> Any:
        require_rank(x, "the input", 1, 2)
        counts = np.zeros((*x.shape[:-1], len(factors)), np.float32)
        for row, tally in zip(np.atleast_2d(x).tolist(), np.atleast_2d(counts), strict=True):
            for length in range(shortest, min(longest, len(starts)) + 1):
                for stride in range(1, 2 if length == 1 else min(skips, len(row)) + 2):
                    for gram in zip(*(row[i * stride :] for i in range(length)), strict=False):
                        if gram in column_of:
                            tally[column_of[gram]] += 1
        return (np.minimum(counts, 1) if mode == "IDF" else counts) * factors

    return compute


@builtin("ImageDecoder")
def image_decoder(node: KernelNode) -> Compute:
    layout = node.choice("pixel_format", ("RGB", "BGR", "Grayscale"))

    def compute(encoded: Array) -> Array:
        from PIL import Image

        with Image.open(
            io.BytesIO(encoded.tobytes()), formats=("BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM")
        ) as image:
            pixels = np.atleast_3d(np.array(image.convert("L" if layout == "Grayscale" else "RGB")))
        return pixels[..., ::-1] if layout == "BGR" else pixels

    return compute
