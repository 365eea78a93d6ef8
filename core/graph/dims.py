"""Arithmetic on dimensions: numbers, names, expressions over names, and None for what is not known.

An expression is its own canonical text, so equal polynomials are equal strings and a shape needs no conversion to be
shown. A name is never parsed, whatever it looks like, and stands for an integer of 0 or more.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import TYPE_CHECKING

from onnxlens.core.graph.types import Dim

if TYPE_CHECKING:
    from fractions import Fraction

_Terms = dict[tuple[str, ...], int]  # sorted factors to coefficient; () is the constant
_LONGEST = 200  # characters, beyond which an expression helps nobody and only costs time
_PROOF_DEPTH = 4
_MOST_NAMES = 6


class _Polynomial(str):
    terms: _Terms


class _Function(str):
    """`min`, `max`, `broadcast` or `//` of its arguments: a factor that polynomials cannot see into."""

    name: str
    arguments: tuple[int | str, ...]


def _terms(dim: int | str) -> _Terms:
    if isinstance(dim, int):
        return {(): dim} if dim else {}
    return dim.terms if isinstance(dim, _Polynomial) else {(dim,): 1}


def _operand(dim: int | str) -> str:
    bare = isinstance(dim, int) or dim.isidentifier() or (isinstance(dim, _Function) and dim.name != "//")
    return str(dim) if bare else f"({dim})"


def _build(terms: _Terms) -> Dim:
    terms = {factors: weight for factors, weight in terms.items() if weight}
    if terms.keys() <= {()}:
        return terms.get((), 0)
    ordered = sorted(terms.items(), key=lambda term: (term[1] < 0, -len(term[0]), term[0]))
    if len(ordered) == 1 and ordered[0][1] == 1 and len(ordered[0][0]) == 1:
        return ordered[0][0][0]
    text = ""
    for factors, weight in ordered:
        parts = [str(abs(weight))] * (abs(weight) != 1 or not factors) + [_operand(factor) for factor in factors]
        if len(parts) == 1 and factors and isinstance(factors[0], _Function) and (text or weight > 0):
            parts = [factors[0]]
        text += ((" + " if weight > 0 else " - ") if text else "-" * (weight < 0)) + "*".join(parts)
    if len(text) > _LONGEST:
        return None
    polynomial = _Polynomial(text)
    polynomial.terms = terms
    return polynomial


def _function(name: str, *arguments: int | str) -> Dim:
    text = "//".join(map(_operand, arguments)) if name == "//" else f"{name}({', '.join(map(str, arguments))})"
    if len(text) > _LONGEST:
        return None
    function = _Function(text)
    function.name, function.arguments = name, arguments
    return function


def add(a: Dim, b: Dim, times: int = 1) -> Dim:
    """a + times * b."""
    if a is None or b is None:
        return None
    if isinstance(a, int) and isinstance(b, int):
        return a + times * b
    terms = dict(_terms(a))
    for factors, weight in _terms(b).items():
        terms[factors] = terms.get(factors, 0) + times * weight
    return _build(terms)


def subtract(a: Dim, b: Dim) -> Dim:
    return add(a, b, -1)


def multiply(a: Dim, b: Dim) -> Dim:
    if a == 0 or b == 0:
        return 0
    if a is None or b is None:
        return None
    if isinstance(a, int) and isinstance(b, int):
        return a * b
    terms: _Terms = {}
    for left, left_weight in _terms(a).items():
        for right, right_weight in _terms(b).items():
            factors = tuple(sorted(left + right))
            terms[factors] = terms.get(factors, 0) + left_weight * right_weight
    return _build(terms)


def total(dims: Iterable[Dim]) -> Dim:
    return reduce(add, [0, *dims])


def product(dims: Iterable[Dim]) -> Dim:
    return reduce(multiply, [1, *dims])


def floor_divide(a: Dim, b: Dim) -> Dim:
    if a is None or b is None or b == 0:
        return None
    if isinstance(b, str):
        exact = _exact_quotient(a, b)
        return _function("//", a, b) if exact is None else exact
    if isinstance(a, int):
        return a // b
    if b < 0:
        return floor_divide(multiply(a, -1), -b)
    terms = _terms(a)
    whole = {factors: weight // b for factors, weight in terms.items() if not factors or weight % b == 0}
    rest = {factors: weight - whole.get(factors, 0) * b for factors, weight in terms.items()}
    common = math.gcd(b, *(weight for factors, weight in rest.items() if factors))
    remainder, b = _build({factors: weight // common for factors, weight in rest.items()}), b // common
    if remainder is None or isinstance(remainder, int):
        return None if remainder is None else _build(whole)
    for factors, weight in _terms(remainder).items():
        inner = factors[0] if weight == 1 and len(factors) == 1 else None
        if isinstance(inner, _Function) and inner.name == "//" and isinstance(divisor := inner.arguments[1], int):
            # (x//c + k)//b is (x + c*k)//(b*c), which keeps a chain of strided layers short.
            numerator = add(inner.arguments[0], subtract(remainder, inner), divisor)
            return add(_build(whole), floor_divide(numerator, b * divisor))
    return add(_build(whole), _function("//", remainder, b))


def ceil_divide(a: Dim, b: int) -> Dim:
    return floor_divide(add(a, b - 1), b)


def _exact_quotient(a: int | str, b: str) -> Dim:
    """The polynomial that gives `a` when multiplied by `b`, by long division."""

    def leading(dim: int | str) -> tuple[tuple[str, ...], int]:
        return min(_terms(dim).items(), key=lambda term: (-len(term[0]), term[0]))

    divisor_factors, divisor_weight = leading(b)
    quotient: Dim = 0
    rest: Dim = a
    while rest:
        factors, weight = leading(rest)
        left = list(factors)
        for factor in divisor_factors:
            if factor not in left:
                return None
            left.remove(factor)
        if weight % divisor_weight:
            return None
        term = _build({tuple(left): weight // divisor_weight})
        quotient, rest = add(quotient, term), subtract(rest, multiply(term, b))
    return None if rest is None else quotient


def minimum(a: Dim, b: Dim) -> Dim:
    return _extreme("min", a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    return _extreme("max", a, b)


def _extreme(name: str, a: Dim, b: Dim) -> Dim:
    if a is None or b is None:
        return None

    def beats(x: int | str, y: int | str) -> bool:
        return at_most(x, y) if name == "min" else at_most(y, x)

    kept: list[int | str] = []
    for dim in (a, b):
        for each in _arguments(dim, name):
            if not any(beats(other, each) for other in kept):
                kept = [other for other in kept if not beats(each, other)] + [each]
    return kept[0] if len(kept) == 1 else _function(name, *sorted(kept, key=lambda x: (isinstance(x, int), str(x))))


def broadcast(a: Dim, b: Dim) -> Dim:
    """The size that broadcasting gives two sizes that are equal or 1. That is the larger, but 0 against 1 gives 0."""
    if a == b or 1 in (a, b):
        return b if a == 1 else a
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    return None if a is None or b is None else _broadcast(a, b)


@lru_cache(maxsize=4096, typed=True)
def _broadcast(a: str, b: str) -> Dim:
    def never_0_and_1(x: Dim, y: Dim) -> bool:
        return x == y or at_most(2, x) or at_most(2, y) or (at_most(1, x) and at_most(1, y))

    if all(never_0_and_1(*case) for case in zero_cases([a, b])):
        return maximum(a, b)
    parts = {each for dim in (a, b) for each in _arguments(dim, "broadcast")}
    return _function("broadcast", *sorted(parts, key=str))


def _arguments(dim: int | str, name: str) -> tuple[int | str, ...]:
    return dim.arguments if isinstance(dim, _Function) and dim.name == name else (dim,)


def zero_cases(sizes: Sequence[Dim], most_zeros: int = _MOST_NAMES) -> Iterator[list[Dim]]:
    """The sizes for each choice of which names are 0. In each, a name that is not 0 is known to be 1 or more.

    With too many names to go through, there is one case, in which any may be 0.
    """
    names = sorted({name for size in sizes for name in names_in(size)})
    if len(names) > _MOST_NAMES:
        yield list(sizes)
        return
    for count in range(min(most_zeros, len(names)) + 1):
        for zeros in itertools.combinations(names, count):
            chosen = {name: 0 if name in zeros else add(name, 1) for name in names}
            yield [substitute(size, chosen) for size in sizes]


def at_most(a: Dim, b: Dim) -> bool:
    """True if a <= b can be shown for every value of the names."""
    return _never_negative(subtract(b, a), _PROOF_DEPTH)


@lru_cache(maxsize=4096, typed=True)
def _never_negative(dim: Dim, depth: int) -> bool:
    if dim is None or isinstance(dim, int):
        return dim is not None and dim >= 0
    terms = _terms(dim)
    if all(weight > 0 and all(map(_is_size, factors)) for factors, weight in terms.items()):
        return True
    for factors, weight in terms.items() if depth else ():
        if len(factors) != 1 or not isinstance(function := factors[0], _Function):
            continue
        rest = add(dim, function, -weight)
        if function.name != "//":
            cases = (_never_negative(add(rest, argument, weight), depth - 1) for argument in function.arguments)
            if any(cases) if function.name == ("max" if weight > 0 else "min") else all(cases):
                return True
        elif isinstance(divisor := function.arguments[1], int):
            bound = function.arguments[0] if weight < 0 else add(function.arguments[0], 1 - divisor)
            if _never_negative(add(add(multiply(rest, divisor), bound, weight), divisor - 1), depth - 1):
                return True
    return False


def _is_size(factor: str) -> bool:
    if not isinstance(factor, _Function):
        return True
    return (any if factor.name == "max" else all)(_never_negative(argument, 2) for argument in factor.arguments)


def names_in(dim: Dim) -> set[str]:
    if isinstance(dim, _Function):
        return {name for argument in dim.arguments for name in names_in(argument)}
    if isinstance(dim, _Polynomial):
        return {name for factors in dim.terms for factor in factors for name in names_in(factor)}
    return {dim} if isinstance(dim, str) else set()


def substitute(dim: Dim, sizes: Mapping[str, Dim]) -> Dim:
    """An inferred dimension with these names replaced. It is a number if all of its names are given numbers."""
    if isinstance(dim, _Function):
        operation = {"min": minimum, "max": maximum, "broadcast": broadcast, "//": floor_divide}[dim.name]
        return reduce(operation, (substitute(argument, sizes) for argument in dim.arguments))
    if isinstance(dim, _Polynomial):
        terms = dim.terms.items()
        return total(product([weight, *(substitute(each, sizes) for each in factors)]) for factors, weight in terms)
    return sizes.get(dim, dim) if isinstance(dim, str) else dim


def as_linear(dim: Dim) -> tuple[int, str, int] | None:
    """(a, name, b) if the dimension is a * name + b."""
    if not isinstance(dim, str):
        return None
    terms = dict(_terms(dim))
    constant = terms.pop((), 0)
    (factors, weight), *others = terms.items()
    return None if others or len(factors) != 1 or isinstance(factors[0], _Function) else (weight, factors[0], constant)


def ratio(a: Dim, b: Dim) -> Fraction | None:
    """a / b, if that is the same number for every value of the names."""
    from fractions import Fraction

    if not a or not b:
        return None
    above, below = _terms(a), _terms(b)
    ratios = {Fraction(above[key], below[key]) for key in above} if above.keys() == below.keys() else set()
    return ratios.pop() if len(ratios) == 1 else None
