"""Einsum equations, checked and put in the one form that every runtime reads alike."""

import re
import string
from collections import Counter
from collections.abc import Sequence

from onnxlens.core.build.wires import BuildError
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.wording import count, quoted

_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
_REST = "..."


class Equation:
    def __init__(self, text: str, operands: int) -> None:
        if not isinstance(text, str):
            raise BuildError(f"An equation is text such as 'ij,jk->ik', not a {type(text).__name__}.")
        self._text = text
        left, arrow, right = "".join(text.split()).partition("->")
        self.terms = left.split(",")
        if wrong := [term for term in (*self.terms, right) if not _TERM.fullmatch(term)]:
            raise self._fault(f"has the term {quoted(wrong[0])}, which may hold only letters and one '...'")
        if len(self.terms) != operands:
            raise self._fault(f"has {count(len(self.terms), 'term')} for {count(operands, 'tensor')}")
        uses = Counter(filter(str.isalpha, left))
        self._result = right if arrow else _REST * (_REST in left) + "".join(sorted(k for k in uses if uses[k] == 1))
        for letter in filter(str.isalpha, self._result):
            if letter not in uses or self._result.count(letter) > 1:
                raise self._fault(
                    f"gives '{letter}' twice" if letter in uses else f"gives '{letter}', which no input has"
                )

    def _fault(self, predicate: str) -> BuildError:
        return BuildError(f"The equation {quoted(self._text)} {predicate}.")

    def explicit(self, names: Sequence[str], shapes: Sequence[Shape]) -> str:
        """In small letters, with its output, and with each '...' spelled out for these shapes."""
        spares = [len(shape) - len(term.replace(_REST, "")) for term, shape in zip(self.terms, shapes, strict=True)]
        for term, name, shape, spare in zip(self.terms, names, shapes, spares, strict=True):
            if spare < 0 or (spare and _REST not in term):
                raise self._fault(f"has '{term}' for {quoted(name)}, which has {count(len(shape), 'axis', 'axes')}")
        if max(spares) and _REST not in self._result:
            raise self._fault("needs '...' in its output too")
        rest = [str(axis) for axis in range(max(spares))]
        inputs = [_labels(term, rest[len(rest) - spare :]) for term, spare in zip(self.terms, spares, strict=True)]
        self._compare_sizes(inputs, names, shapes)
        labels = list(dict.fromkeys(label for term in inputs for label in term))
        if len(labels) > len(string.ascii_lowercase):
            raise self._fault("has more than 26 indices, which ONNX cannot name")
        unused = (letter for letter in string.ascii_lowercase if letter not in labels)
        letters = {label: label if label.islower() else next(unused) for label in labels}
        *terms, result = ("".join(map(letters.__getitem__, term)) for term in (*inputs, _labels(self._result, rest)))
        return f"{','.join(terms)}->{result}"

    def _compare_sizes(self, inputs: list[list[str]], names: Sequence[str], shapes: Sequence[Shape]) -> None:
        seen: dict[str, tuple[Dim, str]] = {}
        for term, name, shape in zip(inputs, names, shapes, strict=True):
            for label, size in zip(term, shape, strict=True):
                if isinstance(size, int) and (size != 1 or term.count(label) > 1):
                    first, where = seen.setdefault(label, (size, name))
                    if first != size:
                        index = label if label.isalpha() else _REST
                        raise self._fault(
                            f"has '{index}' as {first} in {quoted(where)} and as {size} in {quoted(name)}"
                        )


def _labels(term: str, rest: list[str]) -> list[str]:
    head, dots, tail = term.partition(_REST)
    return [*head, *(rest if dots else ()), *tail]
