"""Lets a public object show itself in a notebook, without the core knowing how."""

from collections.abc import Callable

presenter: Callable[[object, str], object] | None = None  # set by the package root; takes the host's name


class Displayed:
    __slots__ = ()

    def _repr_mimebundle_(self, **_: object) -> object:
        return presenter(self, "jupyter") if presenter else None

    def _display_(self) -> object:
        return presenter(self, "marimo") if presenter else repr(self)
