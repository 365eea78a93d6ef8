"""Help with an expression that is half typed: what the word at the caret may become, and the call around it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.text import canonical_domain, text
from onnxlens.core.operators.choices import ELEMENT_ATTRIBUTES, words
from onnxlens.core.operators.schema import Schema, first_sentence, parameter_at
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.patterns.idioms import IDIOMS, idiom_named
from onnxlens.core.patterns.terms import Span
from onnxlens.core.patterns.writing import operator_text

_MOST = 6
_TOKENS = re.compile(r"""\#.*|"[^"\n]*"?|'[^'\n]*'?|([\w.]+)\s*(\(|=(?!=))?|[()\[\],]""")
_WORD = re.compile(r"""['"]?[\w.]*\Z""")
_ASSIGNED = re.compile(r"(?:^|[;\n])([\w, ]+)=")
_CLOSERS = {"(": ")", "[": "]"}


class Completion(NamedTuple):
    label: str
    text: str  # takes the place of the word
    about: str


@dataclass
class _Bracket:
    closer: str
    callee: str = ""
    start: int = 0
    position: int = 0  # of the argument at hand
    keywords: list[str] = field(default_factory=list)
    keyword: str = ""  # of the argument at hand


class Unfinished:
    """Reads words and brackets only, since the text seldom parses while it is typed."""

    def __init__(self, source: str, caret: int, scope: Scope) -> None:
        self._source, self._caret, self._scope = source, caret, scope
        word = _WORD.search(source[max(0, caret - 100) : caret])
        self.word = word[0] if word else ""
        self._call = next((each for each in reversed(_open_brackets(source[:caret])) if each.callee), None)
        self._unclosed = _open_brackets(source)

    @property
    def closed(self) -> str:
        """The text with the brackets that it still lacks."""
        return self._source + "".join(each.closer for each in reversed(self._unclosed))

    def is_under_way(self, span: Span) -> bool:
        """Whether a mistake at this place may only be what has not been typed yet."""
        is_at_the_end = span.stop >= len(self._source.rstrip()) and not self._source[self._caret :].strip()
        is_awaiting = bool(self._unclosed) or self._source.rstrip().endswith(tuple("=+-*/@|,"))
        return (is_at_the_end and is_awaiting) or any(each.start == span.start for each in self._unclosed)

    def _schema(self) -> Schema | None:
        domain, _, name = self._call.callee.rpartition(".") if self._call else ("", "", "")
        return schemas.find(name, canonical_domain(domain), self._scope.opset(canonical_domain(domain)))

    def signature(self) -> str:
        """Of the call around the caret, with a line on the argument at hand. '' outside any that is known."""
        call = self._call
        if call and (idiom := idiom_named(call.callee)):
            return f"{idiom.signature}\n{idiom.summary}"
        if call is None or (schema := self._schema()) is None:
            return ""
        forms = {"single": "{}", "optional": "[{}]", "variadic": "{}, …"}
        parts = [forms[each.option].format(each.name) for each in schema.inputs]
        for name, spec in schema.attributes.items():
            default = round(spec.default, 9) if isinstance(spec.default, float) else spec.default
            parts.append(f"{name}=…" if spec.required else f"[{name}=…]" if default is None else f"{name}={default!r}")
        at_hand = schema.attributes.get(call.keyword) if call.keyword else parameter_at(schema.inputs, call.position)
        is_told = at_hand is not None and at_hand.description and (call.position or call.keyword)
        about = f"{at_hand.name}: {first_sentence(at_hand.description)}" if at_hand and is_told else schema.summary
        return f"{call.callee}({', '.join(parts)})\n{about}".strip()

    def completions(self, names: Mapping[str, str] | None, more: Mapping[str, Completion]) -> list[Completion]:
        """`names` are the values that may be read, each with its type; in a pattern, where any may be, it is None.

        `more` are offered at the start of the text.
        """
        may_be_a_name = names is None and self.word.islower() and "." not in self.word
        own = (name for line in _ASSIGNED.findall(self._source[: self._caret]) for name in re.findall(r"\w+", line))
        names = dict.fromkeys(own, "") | dict(names or {})
        word, following = self.word.lstrip("'\"").lower(), self._source[self._caret : self._caret + 1]
        if following.isalnum() or following == "(" or self.word in names or word[:1].isdigit() or word[:1] == ".":
            return []
        offered = list(self._settings())
        if not offered and word and self.word[0] not in "'\"":
            is_first = self._source[: self._caret].strip() == self.word
            offered = [
                *self._arguments(names),
                *(more.values() if is_first else ()),
                *(() if may_be_a_name else self._operators()),
            ]
        ranked = [(rank, each) for each in offered if (rank := _rank(word, each.label)) is not None]
        best: dict[str, Completion] = {}
        for _, each in sorted(ranked, key=lambda pair: pair[0]):
            best.setdefault(each.label, each)
        return [] if any(each.text == self.word for each in best.values()) else [*best.values()][:_MOST]

    def _settings(self) -> Iterator[Completion]:
        """The few values that the attribute at hand takes."""
        call, schema = self._call, self._schema()
        if call is None or not self._source[: self._caret - len(self.word)].rstrip().endswith("="):
            return
        idiom = idiom_named(call.callee)
        known = idiom.choices.get(call.keyword, ()) if idiom else words(schema, call.keyword) if schema else ()
        yield from (Completion(str(each), repr(each), "") for each in known)
        if not known and call.keyword in ELEMENT_ATTRIBUTES:
            yield from (Completion(each.name, each.name, "") for each in ELEMENTS.values())

    def _arguments(self, names: Mapping[str, str]) -> Iterator[Completion]:
        yield from (Completion(name, name, about) for name, about in names.items())
        call, schema = self._call, self._schema()
        if call and not call.keyword:
            idiom = idiom_named(call.callee)
            specs = schema.attributes.items() if schema and not idiom else ()
            own = {name: first_sentence(spec.description) for name, spec in specs}
            for name, about in (dict.fromkeys(idiom.settings, "") if idiom else own).items():
                if name not in call.keywords:
                    yield Completion(name, f"{name}=", about)

    def _operators(self) -> Iterator[Completion]:
        scope = self._scope
        yield from (Completion(each.name, f"{each.name}(", each.summary) for each in IDIOMS)
        for (domain, name, _), body in scope.index.functions.items():
            written = operator_text(domain or "ai.onnx", name)
            yield Completion(written, f"{written}(", text(body.proto.doc_string) or "A function of this model")
        for domain in sorted({each.domain for each in schemas.list()}):
            for schema in schemas.list(domain, scope.opset(domain)):
                if not schema.deprecated and (domain or schema.source != "onnxruntime"):
                    written = operator_text(domain, schema.name)
                    yield Completion(written, f"{written}(", schema.summary)


def _rank(word: str, label: str) -> tuple[bool, bool, int] | None:
    """What starts with the word comes first, then what needs no domain, then the shorter."""
    whole, own = label.lower(), label.rpartition(".")[2].lower()
    starts = own.startswith(word) or (whole.startswith(word) and len(word) > 2)
    if not starts and (len(word) < 3 or word not in own):
        return None
    return not starts, whole != own, len(own) * bool(word)


def _open_brackets(source: str) -> list[_Bracket]:
    stack: list[_Bracket] = []
    for token in _TOKENS.finditer(source):
        if token[2] == "(":
            stack.append(_Bracket(")", token[1], token.start()))
        elif token[0] in _CLOSERS:
            stack.append(_Bracket(_CLOSERS[token[0]], start=token.start()))
        elif not stack:
            continue
        elif token[0] == stack[-1].closer:
            stack.pop()
        elif token[0] == ",":
            stack[-1].position, stack[-1].keyword = stack[-1].position + 1, ""
        elif token[2] == "=":
            stack[-1].keyword = token[1]
            stack[-1].keywords.append(token[1])
    return stack
