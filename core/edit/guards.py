"""Checks on what an edit is given, made before anything changes."""

from typing import Any

import numpy as np

from onnxlens.core.errors import EditError, NotFoundError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import is_read, scopes_inside
from onnxlens.core.wording import one_line, quoted


class MissingError(EditError, NotFoundError):
    """An edit names something that is not there."""


def require_alive(target: GraphNode | Scope) -> None:
    if not target.alive:
        description = target.describe()
        raise MissingError(f"{description[0].upper()}{description[1:]} is no longer in the model.")


def require_text(value: Any, what: str, may_be_empty: bool = True) -> str:
    if not isinstance(value, str):
        raise EditError(f"{what} is text, not {one_line(repr(value), 60)}.")
    if not (value or may_be_empty):
        raise EditError(f"{what} cannot be empty.")
    try:
        return value.encode().decode()  # a plain str, whatever its class was
    except UnicodeEncodeError:
        raise EditError(f"{what} must be valid Unicode, and {one_line(value, 60)} is not.") from None


def require_names(values: Any, what: str, may_be_empty: bool = True) -> list[str]:
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise EditError(f"The {what}s are a list of names, not {one_line(repr(values), 60)}.")
    return [require_text(value, f"The name of an {what}", may_be_empty) for value in values]


def require_integer(value: Any, what: str, least: int = 0, most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= value <= most:
        span = f"of {least} or more" if most == 2**63 - 1 else f"from {least} to {most:,}"
        raise EditError(f"{what} is a whole number {span}, not {one_line(repr(value), 60)}.")
    return int(value)


def require_free(scope: Scope, name: str) -> None:
    if _would_clash(scope, name):
        raise EditError(f"The name {quoted(name)} is in use already.")


def is_mentioned(scope: Scope, name: str) -> bool:
    """Whether anything defines, reads or declares this name."""
    return is_read(scope, name) or name in scope.value_info or _would_clash(scope, name)


def _would_clash(scope: Scope, name: str) -> bool:
    """Whether this scope, one around it or one inside it defines the name."""
    return scope.home(name) is not None or any(inner.defines(name) for inner in scopes_inside(scope))
