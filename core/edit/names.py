"""Which names are taken, and new ones."""

import itertools
from collections.abc import Callable, Container, Iterator

from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import Scope
from onnxlens.core.wording import quoted


def scopes_inside(scope: Scope) -> Iterator[Scope]:
    """Like `walk` without the scope itself, at a cost that follows the number of subgraphs and not of nodes."""
    for candidate in list(scope.index.scopes.values()):
        outer = candidate.parent
        while outer is not None and outer is not scope:
            outer = outer.parent
        if outer is scope:
            yield candidate


def is_defined_near(scope: Scope, name: str) -> bool:
    """Whether defining `name` in this scope would clash with a definition here, around or inside."""
    return scope.home(name) is not None or any(inner.defines(name) for inner in scopes_inside(scope))


def require_free(scope: Scope, name: str) -> None:
    if is_defined_near(scope, name):
        raise EditError(f"The name {quoted(name)} is in use already.")


def fresh_value_name(scope: Scope, stem: str, reserved: Container[str] = ()) -> str:
    """`stem`, numbered if need be, so that nothing defines, reads or declares it."""

    def taken(name: str) -> bool:
        mentioned = name in scope.consumers or name in scope.outputs or name in scope.value_info
        return name in reserved or mentioned or is_defined_near(scope, name)

    return _numbered(stem, taken)


def fresh_node_name(scope: Scope, stem: str, reserved: Container[str] = ()) -> str:
    return _numbered(stem, lambda name: name in reserved or bool(scope.index.named(name)))


def _numbered(stem: str, taken: Callable[[str], bool]) -> str:
    return next(
        name for name in itertools.chain([stem], (f"{stem}_{k}" for k in itertools.count(1))) if not taken(name)
    )
