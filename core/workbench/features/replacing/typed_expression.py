"""An expression as it is typed: its text and caret, and the field that shows its completions and its mistake."""

from collections.abc import Callable, Mapping

from onnxlens.core.errors import Error
from onnxlens.core.graph.index import Scope
from onnxlens.core.patterns.completion import Completion, Unfinished
from onnxlens.core.patterns.terms import PatternError, Span
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.forms import Assist, Field, utf16_place


class TypedExpression:
    def __init__(self, text: str, changed: Callable[[], None]) -> None:
        self.text, self._caret, self._changed = text, len(text), changed
        self._has_typed = False  # since the caret was last moved

    def set(self, text: str) -> None:
        self.submit(text)
        self._has_typed = False

    def submit(self, entry: str) -> None:
        """`entry` has a NUL at the caret, or else the caret is at its end."""
        before, _, after = entry.partition("\0")
        self._has_typed = before + after != self.text
        self.text, self._caret = before + after, len(before)
        if self._has_typed:
            self._changed()

    def reading(self, scope: Scope) -> Unfinished:
        return Unfinished(self.text, self._caret, scope)

    def fill(
        self,
        field: Field,
        scope: Scope,
        error: Error | None,
        *,
        is_final: bool,
        names: Mapping[str, str] | None,
        more: Mapping[str, Completion],
    ) -> Field:
        """Until the text `is_final`, what may only be unfinished is not called a mistake."""
        text, reading = self.text, self.reading(scope)
        offered = reading.completions(names, more) if self._has_typed and not is_final else []
        start = self._caret - len(reading.word)
        span = error.span if isinstance(error, PatternError) else None
        is_at_word = span is not None and bool(offered) and span.start <= self._caret and span.stop >= start
        if error and (is_final or not (not text.strip() or is_at_word or (span and reading.is_under_way(span)))):
            field.error = error.reason if isinstance(error, PatternError) else str(error)
        flaw = [utf16_place(text, each) for each in _visible(span, text)] if span and field.error else []
        rows = [(one_line(label, 60), inserted, one_line(about[:160])) for label, inserted, about in offered]
        field.value, field.submit = text, self.submit
        field.detail = reading.signature() or ("" if field.error else field.detail)
        field.assist = Assist(utf16_place(text, start), rows, flaw, field.assist.opening if field.assist else "")
        return field


def _visible(span: Span, text: str) -> Span:
    """A mistake at the very end is marked on the last letter."""
    start = max(0, min(span.start, len(text.rstrip()) - 1))
    return Span(start, min(max(span.stop, start + 1), len(text)))
