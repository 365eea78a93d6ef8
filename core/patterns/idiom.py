"""What an idiom is: a pattern with a name, its spellings, its definition and its operator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from onnxlens.core.errors import EditError
from onnxlens.core.operators.choices import NEWEST_KNOWN
from onnxlens.core.patterns.match import Arguments, Bound, Derived, Match
from onnxlens.core.patterns.operands import Setting
from onnxlens.core.patterns.parsing import parse
from onnxlens.core.patterns.terms import Call, Name, Term


class Computed(NamedTuple):
    """An argument as an expression over a spelling's names, such as `Transpose(w)`."""

    text: str


# Gives None for a near miss. Otherwise it gives the arguments that are not simply the spelling's names.
Reader = Callable[[Match], Mapping[str, Any] | None]


class Spelling(NamedTuple):
    text: str
    read: Reader


@dataclass(eq=False)
class Idiom:
    """`define` and `fuse` give a replacement over the names of the inputs and settings, for the arguments' opset.

    In those and in the spellings, an operator that shares its name with an idiom is written `ai.onnx.Gelu`.
    """

    name: str
    summary: str
    inputs: tuple[str, ...]
    define: Callable[[Arguments], str]  # in elementary operators
    fuse: Callable[[Arguments], str | None] = lambda arguments: None  # None if this opset has no operator for these
    caveat: Callable[[Arguments], str] = lambda arguments: ""  # where its operator gives something else, for a report
    optional: int = 0  # how many of the last inputs may be left out
    settings: Mapping[str, Any] = field(default_factory=dict)  # with their defaults
    defining: tuple[str, ...] = ()  # settings that must have their default unless the pattern gives another
    choices: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # of the settings that take only a few values
    # Names in some spellings for an input in another form. With them, `define` and `fuse` need not turn it to and fro.
    forms: tuple[str, ...] = ()
    category: str = "activation"  # as an operator's, for the colour of its card
    aliases: tuple[str, ...] = ()
    spellings: list[Spelling] = field(default_factory=list)

    @property
    def signature(self) -> str:
        required = len(self.inputs) - self.optional
        inputs = [*self.inputs[:required], *(f"[{name}]" for name in self.inputs[required:])]
        return f"{self.name}({', '.join([*inputs, *(f'{key}={value!r}' for key, value in self.settings.items())])})"

    def spelled(self, *texts: str) -> Callable[[Reader], Reader]:
        """Decorator for the function that checks these spellings. The first spelling that fits is taken."""

        def add(read: Reader) -> Reader:
            self.spellings += [Spelling(text, read) for text in texts]
            return read

        return add

    def require_settings(self, given: Arguments) -> None:
        """Before it is built."""
        for name, default in self.settings.items():
            value = given.plain(name)
            if name in self.choices and value not in self.choices[name]:
                raise EditError(f"{self.name}'s {name} is {' or '.join(map(repr, self.choices[name]))}.")
            if isinstance(default, int | float) and given.number(name) is None:
                raise EditError(f"{self.name}'s {name} is one number that is known before a run.")

    def why_not_fused(self, given: Arguments) -> str:
        """Where `fuse` gives None."""
        later = range(given.opset + 1, NEWEST_KNOWN + 1)
        opset = next((each for each in later if self.fuse(replace(given, supposed_opset=each))), None)
        return f"there is no operator for this {self.name}" + (f" before opset {opset}" if opset else "")

    def written(self, call: Call) -> dict[str, Term]:
        """A call's arguments by their names."""
        return dict(zip(self.inputs, call.inputs, strict=False)) | dict(call.keywords)

    def arguments(self, match: Match, found: Mapping[str, Any]) -> Arguments:
        """All inputs and settings, from a match of a spelling and what its reader gave."""

        def argument(name: str) -> Bound:
            if name not in found:
                return match.names.get(name, Setting(self.settings[name]) if name in self.settings else "")
            if not isinstance(value := found[name], Computed):
                return "" if value is None and name in self.inputs else Setting(value)
            expression = parse(value.text, "replacement")
            if isinstance(result := expression.results[0], Name):
                return match.names.get(result.name, "")
            return Derived(expression, match)

        names = (*self.inputs, *self.settings, *self.forms)
        return Arguments(match.scope, match.operands, {name: argument(name) for name in names})


def always(match: Match) -> Mapping[str, Any]:
    """For a spelling that needs no further check."""
    return {}
