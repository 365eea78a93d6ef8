"""From text to terms. Python's parser reads the text, and nothing in it is ever evaluated."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import element_named
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.operators.choices import ELEMENT_ATTRIBUTES
from onnxlens.core.patterns.terms import (
    Call,
    Either,
    Expression,
    Given,
    Name,
    Output,
    PatternError,
    Role,
    Span,
    Stored,
    Term,
    within,
)
from onnxlens.core.wording import quoted

LONGEST = 100_000  # characters
SIGNS: dict[str, tuple[type[ast.operator], str]] = {
    "Add": (ast.Add, "+"),
    "Sub": (ast.Sub, "-"),
    "Mul": (ast.Mult, "*"),
    "Div": (ast.Div, "/"),
    "Pow": (ast.Pow, "**"),
    "MatMul": (ast.MatMult, "@"),
}
_OPERATORS = {sign: op_type for op_type, (sign, _) in SIGNS.items()}
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Neg": operator.neg,
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Pow": math.pow,  # in floats, so that a tower of powers ends at once
}
_NUMBERS = {"inf": math.inf, "nan": math.nan}
_LINE_ENDS = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")
_ALLOWED = "Write operators as calls, with names, numbers, lists and + - * / ** @."


@lru_cache(maxsize=512)
def parse(text: str, role: Role = "pattern") -> Expression:
    """Raises PatternError. It needs no model, and so does not ask whether the operators exist."""
    return _Parser(text, role).expression()


def calculate(op_type: str, *numbers: float) -> float:
    try:
        result: float = ARITHMETIC[op_type](*numbers)
        float(result)  # a whole number must not grow without end
    except (ArithmeticError, KeyError, TypeError, ValueError):
        raise EditError("This gives no real number.") from None
    return result


class _Parser:
    def __init__(self, text: str, role: Role) -> None:
        self._text, self._role = text, role
        lines = _LINE_ENDS.split(text)
        self._lines = [line.lstrip(" \t") for line in lines]  # there are no blocks, so indentation means nothing
        ends = accumulate(map(len, lines))
        self._starts = [end - len(line) for end, line in zip(ends, self._lines, strict=True)]
        self._free: dict[str, Name] = {}
        self._assigned: dict[str, Term] = {}
        self._read: set[str] = set()  # since their last assignment
        self._calls: list[Call] = []

    def _error(self, reason: str, place: ast.AST | Span) -> PatternError:
        return PatternError(reason, self._text, place if isinstance(place, Span) else self._span(place), self._role)

    def _span(self, node: Any) -> Span:
        def offset(line: int, in_bytes: int) -> int:
            return self._starts[line - 1] + len(self._lines[line - 1].encode()[:in_bytes].decode())

        return Span(offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset))

    def expression(self) -> Expression:
        if len(self._text) > LONGEST:
            raise self._error(f"It has more than {LONGEST:,} characters.", Span(0, 1))
        try:
            statements = self._statements()
            last = statements[-1]
            for statement in statements[: -1 if isinstance(last, ast.Expr) else None]:
                self._assign(statement)
            if isinstance(last, ast.Expr):
                values = last.value.elts if isinstance(last.value, ast.Tuple) and last.value.elts else [last.value]
                results = tuple(map(self._term, values))
            else:
                results = tuple(term for name, term in self._assigned.items() if name not in self._read)
        except (RecursionError, MemoryError):
            raise self._error("It is nested too deeply. Name its parts on lines of their own.", Span(0, 1)) from None
        if not results:
            raise self._error("It gives no value.", last)
        if self._role == "pattern":
            self._require_used(results)
        calls = tuple(self._calls)
        return Expression(
            self._text, self._role, self._free, self._assigned, results, isinstance(last, ast.Expr), calls
        )

    def _statements(self) -> list[ast.stmt]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Python's own remarks, as on `1if`, would reach the terminal
                statements = ast.parse("".join(self._lines)).body
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self._lines)) - 1
            start = self._starts[line] + min(max(0, (error.offset or 1) - 1), len(self._lines[line].rstrip("\r\n")))
            width = (error.end_offset or 0) - (error.offset or 0) if error.end_lineno == error.lineno else 1
            reason = f"{error.msg[0].upper()}{error.msg[1:]}".rstrip(".")
            raise self._error(reason + "." * reason[-1].isalnum(), Span(start, start + max(1, width))) from None
        except ValueError:
            raise self._error("It holds a character that is no text.", Span(0, 1)) from None
        if not statements:
            raise self._error("It is empty.", Span(0, 0))
        return statements

    def _require_used(self, results: tuple[Term, ...]) -> None:
        used = within(*results)
        for name, term in self._assigned.items():
            if term not in used and not (isinstance(term, Output) and term.call in used):
                raise self._error(f"{quoted(name)} is no part of the last line.", term.span)

    def _assign(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Expr):
            raise self._error("Only the last line may be without a name. Write `name = …` here.", statement)
        if not isinstance(statement, ast.Assign) or len(statement.targets) > 1:
            raise self._error("A line is an expression, or `name = expression`.", statement)
        target, value = statement.targets[0], statement.value
        targets = target.elts if isinstance(target, ast.Tuple) else [target]
        terms: list[Term]
        if not isinstance(target, ast.Tuple):
            terms = [self._term(value)]
        elif isinstance(value, ast.Tuple) and len(value.elts) == len(targets):
            terms = [*map(self._term, value.elts)]
        elif isinstance(value, ast.Call) and isinstance(call := self._call(value, len(targets)), Call):
            terms = [Output(self._span(each), call, position) for position, each in enumerate(targets)]
        else:
            raise self._error(f"{len(targets)} names need one operator with as many outputs.", value)
        for each, term in zip(targets, terms, strict=True):
            if not isinstance(each, ast.Name) or each.id in _NUMBERS:
                raise self._error("Only a name can be assigned.", each)
            if self._role == "pattern" and each.id in self._assigned:
                raise self._error(f"{quoted(each.id)} is assigned twice.", each)
            if self._role == "pattern" and each.id in self._free:
                reason = f"{quoted(each.id)} is read before it is made, which would be a cycle."
                raise self._error(reason, self._free[each.id].span)
            if each.id != "_":
                self._assigned[each.id] = term
                self._read.discard(each.id)

    def _term(self, node: ast.expr) -> Term:
        span = self._span(node)
        match node:
            case ast.Name(id=name):
                return self._name(name, node)
            case ast.Constant(value=None | int() | float() | str() | bytes() as value):
                return Given(span, value)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return self._list(items, span)
            case ast.Call():
                return self._call(node)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                inner, is_minus = self._term(operand), isinstance(sign, ast.USub)
                if _is_number(inner):
                    return Given(span, -inner.value if is_minus else inner.value)  # type: ignore[union-attr]
                return self._noted(Call(span, "Neg", "", (inner,))) if is_minus else inner
            case ast.BinOp(op=ast.BitOr()):
                self._require_pattern("`|`", node)
                return Either(span, (*self._choices(node.left), *self._choices(node.right)))
            case ast.BinOp(op=sign) if type(sign) in _OPERATORS:
                return self._arithmetic(_OPERATORS[type(sign)], self._term(node.left), self._term(node.right), span)
            case ast.BinOp(op=ast.BitXor()):
                raise self._error("A power is written with **.", node)
        raise self._error(f"This cannot be part of a {self._role}. {_ALLOWED}", node)

    def _choices(self, node: ast.expr) -> tuple[Term, ...]:
        """A `|` that has a name stays whole, so that the name is bound where one of its choices is taken."""
        term = self._term(node)
        return term.choices if isinstance(term, Either) and not isinstance(node, ast.Name) else (term,)

    def _require_pattern(self, what: str, node: ast.AST) -> None:
        if self._role != "pattern":
            raise self._error(f"{what} can only be part of a pattern.", node)

    def _name(self, name: str, node: ast.expr) -> Term:
        if name in _NUMBERS:
            return Given(self._span(node), _NUMBERS[name])
        if name == "_":
            self._require_pattern("`_`", node)
            return Name(self._span(node), "")
        self._read.add(name)
        return self._assigned.get(name) or self._free.setdefault(name, Name(self._span(node), name))

    def _list(self, items: list[ast.expr], span: Span) -> Given:
        values = []
        for item in items:
            if not isinstance(term := self._term(item), Given) or term.value is None:
                raise self._error("A list holds numbers, strings or lists.", item)
            values.append(term.value)
        try:
            np.shape(values)
        except ValueError:
            raise self._error("The rows of this list differ in length.", span) from None
        return Given(span, values)

    def _arithmetic(self, op_type: str, left: Term, right: Term, span: Span) -> Term:
        if not (isinstance(left, Given) and isinstance(right, Given) and _is_number(left) and _is_number(right)):
            return self._noted(Call(span, op_type, "", (left, right)))
        try:
            return Given(span, calculate(op_type, left.value, right.value))
        except EditError as error:
            raise self._error(str(error), span) from None

    def _noted(self, call: Call) -> Call:
        self._calls.append(call)
        return call

    def _call(self, node: ast.Call, outputs: int = 1) -> Term:
        arguments = list(node.args)
        if isinstance(node.func, ast.Name) and node.func.id == "const":
            return self._stored(node)
        is_open = bool(arguments) and isinstance(arguments[-1], ast.Constant) and arguments[-1].value is ...
        if is_open:
            self._require_pattern("`...`", arguments.pop())
        inputs = tuple(map(self._term, arguments))
        keywords, spans = {}, {}
        for key, value, span in self._keywords(node):
            if key in keywords:
                raise self._error(f"{quoted(key)} is given twice.", span)
            is_type = key in ELEMENT_ATTRIBUTES and isinstance(value, ast.Name) and element_named(value.id)
            keywords[key] = Given(self._span(value), ast.unparse(value)) if is_type else self._term(value)
            spans[key] = span
        calls = tuple(
            self._noted(Call(span, op_type, domain, inputs, keywords, spans, is_open, outputs))
            for domain, op_type, span in self._callees(node.func)
        )
        return calls[0] if len(calls) == 1 else Either(self._span(node), calls)

    def _keywords(self, node: ast.Call) -> list[tuple[str, ast.expr, Span]]:
        """`**{"a.b": 1}` gives an attribute whose name is no identifier."""
        found = []
        for keyword in node.keywords:
            start = self._span(keyword).start
            if keyword.arg:
                found.append((keyword.arg, keyword.value, Span(start, start + len(keyword.arg))))
                continue
            pairs = (
                zip(keyword.value.keys, keyword.value.values, strict=True)
                if isinstance(keyword.value, ast.Dict)
                else [(None, keyword.value)]
            )
            for key, value in pairs:
                if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
                    raise self._error("An attribute is written as `name=value`.", keyword)
                found.append((key.value, value, self._span(key)))
        return found

    def _stored(self, node: ast.Call) -> Stored:
        self._require_pattern("`const`", node.func)
        name = self._term(node.args[0]) if node.args else Name(self._span(node), "")
        if not isinstance(name, Name) or node.args[1:] or node.keywords:
            raise self._error("`const` takes one name, as in const(w).", node)
        return Stored(self._span(node), name)

    def _callees(self, node: ast.expr) -> list[tuple[str | None, str, Span]]:
        """The domain and name of the operator, or of each in `(Conv | ConvTranspose)`."""
        match node:
            case ast.Name(id=name):
                return [(None, name, self._span(node))]
            case ast.BinOp(op=ast.BitOr()):
                self._require_pattern("`|`", node)
                return [*self._callees(node.left), *self._callees(node.right)]
            case ast.Call(
                func=ast.Name(id="op"),
                args=[ast.Constant(value=str(domain)), ast.Constant(value=str(name))],
                keywords=[],
            ) if name:
                return [(canonical_domain(domain), name, self._span(node))]
        words: list[str] = []
        inner = node
        while isinstance(inner, ast.Attribute):
            words.insert(0, inner.attr)
            inner = inner.value
        if not isinstance(inner, ast.Name):
            raise self._error("Only an operator can be called, as in Relu(x) or com.microsoft.Gelu(x).", node)
        return [(canonical_domain(".".join([inner.id, *words[:-1]])), words[-1], self._span(node))]


def _is_number(term: Term) -> bool:
    return isinstance(term, Given) and isinstance(term.value, int | float)
