"""The shapes of text operators, and the attributes that they take."""

from itertools import pairwise
from typing import Any

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape, is_static
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.arithmetic.shapes import elementwise
from onnxlens.core.operators.node_view import NodeView
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, require_rank_in, same_shape, shape_rule
from onnxlens.core.wording import one_line, quoted

shape_rule("StringConcat")(elementwise)


def compiled(node: NodeView, name: str, source: str, longest: bool = False) -> Any:
    """A pattern over UTF-8 bytes. The schemas ask for RE2, which never backtracks, so no pattern can hang a run."""
    import re2

    options = re2.Options()
    options.longest_match, options.log_errors, options.never_capture = longest, False, True
    try:
        return re2.compile(source.encode(), options)
    except re2.error as error:
        reason = one_line(error.args[0].decode(errors="replace"), 100)
        raise node.refuse(name, f"{name} has {quoted(source)}, which is no pattern of RE2: {reason}.") from None


@shape_rule("RegexFullMatch")
def regex_full_match(node: ShapeContext) -> Fact:
    compiled(node, "pattern", node.string("pattern"))
    return same_shape(node)


class TokenRules:
    """How a Tokenizer cuts a text: at its separators, into matches of its expression, or else into characters."""

    def __init__(self, node: NodeView) -> None:
        self.shortest: int = node.integer("mincharnum", minimum=1)
        separators, expression = node.strings("separators", None), node.string("tokenexp", "")
        if separators == [] or not (separators or expression):
            raise node.refuse("tokenexp", "it needs either tokenexp or separators, and that cannot be empty.")
        by_character = separators == [""] if separators else expression == "."
        if by_character and self.shortest > 1:
            raise node.refuse("mincharnum", f"mincharnum is {self.shortest}, but each token is one character.")
        self.separators = [compiled(node, "separators", each, True) for each in separators or () if not by_character]
        self.token = None if separators or by_character else compiled(node, "tokenexp", expression, True)


def tokens_shape(texts: Shape, width: Dim) -> Shape | None:
    """Without texts there is no axis of tokens, so the rank is known only where the sizes are."""
    require_rank_in(texts, 1, 2)
    return (*texts[:-1], 0) if 0 in texts else (*texts, width) if is_static(texts) else None


@shape_rule("Tokenizer", domain=MICROSOFT)
def tokenizer(node: ShapeContext) -> Fact:
    TokenRules(node)
    return tensor(tokens_shape(node.shape(0), None))


@shape_rule("StringNormalizer")
def string_normalizer(node: ShapeContext) -> Fact:
    node.flag("is_case_sensitive")
    *rows, words = node.expect(0, *[1] * len(require_rank_in(node.shape(0), 1, 2)[1:]), None)
    # Where no word is left, there is one empty one.
    return tensor([*rows, None if node.strings("stopwords", None) else dims.maximum(words, 1)])


class Ngrams:
    """What a TfIdfVectorizer counts."""

    def __init__(self, node: NodeView) -> None:
        shortest: int = node.integer("min_gram_length", minimum=1)
        starts: list[int] = node.integers("ngram_counts", minimum=0)
        self.lengths = range(shortest, min(node.integer("max_gram_length", minimum=shortest), len(starts)) + 1)
        self.skips: int = node.integer("max_skip_count", minimum=0)
        self.columns: list[int] = node.integers("ngram_indexes", minimum=0)
        self.pool: list[Any] = node.strings("pool_strings", []) or node.integers("pool_int64s")
        self.spans = [range(*ends, length) for length, ends in enumerate(pairwise([*starts, len(self.pool)]), 1)]
        if not self.pool or any(span.stop < span.start or (span.stop - span.start) % span.step for span in self.spans):
            raise node.refuse("ngram_counts", f"ngram_counts does not cut a pool of {len(self.pool)} into n-grams.")
        number, self.weights = sum(map(len, self.spans)), node.numbers("weights", None)
        for name, values in (("ngram_indexes", self.columns), ("weights", self.weights or self.columns)):
            if len(values) != number or not number:
                raise node.refuse(name, f"{name} has {len(values)} values, and needs one for each of {number} n-grams.")

    def output_shape(self, shape: Shape) -> Shape:
        require_rank_in(shape, 1, 2)
        return *shape[:-1], max(self.columns) + 1


@shape_rule("TfIdfVectorizer")
def count_ngrams(node: ShapeContext) -> Fact:
    return tensor(Ngrams(node).output_shape(node.shape(0)))


@shape_rule("ImageDecoder")
def image_decoder(node: ShapeContext) -> Fact:
    node.shape(0, rank=1)
    return tensor([None, None, 1 if node.string("pixel_format") == "Grayscale" else 3])
