"""Text operators, against ONNX Runtime."""

import numpy as np
import pytest

from support.differential import differential, node
from support.running import run_node


@differential("TfIdfVectorizer")
def test_ngrams(d):
    lengths = d.pick((1, 1), (1, 2), (2, 2))
    options = {"min_gram_length": lengths[0], "max_gram_length": lengths[1], "max_skip_count": d.int(0, 2)}
    options |= {"pool_int64s": [0, 1, 2, 0, 1, 2, 2], "ngram_counts": [0, 3], "weights": d.maybe(d.floats(5).tolist())}
    x = d.random.integers(0, 4, d.pick([12], [2, 9]))
    return node(x, mode=d.pick("TF", "IDF", "TFIDF"), ngram_indexes=d.random.permutation(5).tolist(), **options)


test_string_concat = differential("StringConcat")(lambda d: node(d.array([2, 3], object), d.array([3], object)))


@differential("StringSplit")
def test_string_split(d):
    """Each text has a letter. On empty text we follow onnx's reference, which differs."""
    x = np.array(["".join(d.pick("a", "b", " ", ",") for _ in range(d.int(0, 7))) + "a" for _ in range(4)], object)
    x += d.pick("", "  ")
    return node(x, delimiter=d.pick(None, ",", " "), maxsplit=d.maybe(d.int(1, 2)), outputs=2)


@differential("Tokenizer", "com.microsoft")
def test_tokenizer(d):
    shape = d.pick([d.int(0, 3)], [2, d.int(0, 2)])
    texts = ["".join(d.pick("a", "b", "ab", "é", "1", " ", ", ") for _ in range(d.int(0, 8))) for _ in range(6)]
    expression = d.pick("[a-z]+", "[a-zA-Z0-9_]+", r"\b\w\w+\b", "a|ab", r"\pL+", r"^\S", "a*", ".", "z")
    separators = d.pick([" "], [",", " "], [r"\s+", "b"], ["a|ab"], [" *"], [""])
    options = d.pick({"tokenexp": expression}, {"separators": separators})
    x = np.resize(np.array(texts, object), shape)
    return node(x, mark=d.int(0, 1), mincharnum=d.pick(1, 1, 2, 3), pad_value=d.pick("#", ""), **options)


@differential("RegexFullMatch")
def test_regex(d):
    x = np.array(["a", "A1", "çé", "a\n", "", "ab c"], object)
    return node(
        x,
        pattern=d.pick(
            r"[[:alpha:]]+",
            r"\pL+",
            r"\Qab\E.*",
            r"\w+",
            r".*",
            r"(?i)a\d",
            r"[^b]+",
            r"a$\s",
            r"(?i)ÇÉ",
            r"^a|\S+ c$",
            r"[\W$]+",
        ),
    )


@pytest.mark.parametrize(
    ("options", "tokens"),
    [
        ({"tokenexp": "[a-z]+"}, [["ab", "cd"], ["e", "#"]]),
        ({"tokenexp": "a|ab"}, [["ab"], ["#"]]),
        ({"tokenexp": "[a-z]+", "mincharnum": 2}, [["ab", "cd"], ["#", "#"]]),
        ({"separators": [" ", "c"], "mark": 1}, [["\x02", "ab", "d", "\x03"], ["\x02", "e", "\x03", "#"]]),
        ({"separators": [""]}, [list("ab cd"), list("e####")]),
    ],
)
def test_the_tokens_of_a_text(options, tokens):
    options = {"mark": 0, "mincharnum": 1, "pad_value": "#", "domain": "com.microsoft"} | options
    assert run_node("Tokenizer", [np.array(["ab cd", "e"], object)], 1, **options).tolist() == tokens


def test_a_pattern_that_would_backtrack_for_years_ends():
    assert run_node("RegexFullMatch", [np.array(["a" * 99], object)], 20, pattern="(a+)+b").tolist() == [False]


def test_bytes_that_are_no_image_give_no_pixels():
    assert run_node("ImageDecoder", [np.uint8([1, 2, 3])], 20).shape == (0, 0, 3)
