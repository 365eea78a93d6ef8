"""Which operations a set of values needs, and in what order."""

from collections.abc import Callable, Iterable

from onnxlens.core.run.operation import Operation, node_error
from onnxlens.core.wording import quoted


def needed_operations(
    outputs: Iterable[str], maker_of: Callable[[str], Operation | None]
) -> tuple[list[Operation], list[str]]:
    """The operations, as near the file's order as runs, and the values that they need and none makes.

    A weight is read just before its first use.
    """
    makers: dict[str, Operation | None] = {"": None}
    pending = list(outputs)[::-1]
    while pending:
        name = pending.pop()
        if name not in makers:
            makers[name] = maker = maker_of(name)
            if maker is not None:
                pending.extend(maker.inputs)
    needed = dict.fromkeys(maker for maker in makers.values() if maker is not None)
    ordered: dict[Operation, None] = {}
    for root in sorted(needed, key=_file_position):
        if root in ordered:
            continue
        path = {root: iter(root.inputs)}  # a stack, in a dict so that a cycle is found at once
        while path:
            operation = next(reversed(path))
            for name in path[operation]:
                maker = makers[name]
                if maker is not None and maker not in ordered:
                    if maker in path and maker.node is not None:
                        raise node_error(maker.node, f"cannot run: it depends on its own output {quoted(name)}.")
                    path[maker] = iter(maker.inputs)
                    break
            else:
                ordered[path.popitem()[0]] = None
    return list(ordered), [name for name, maker in makers.items() if name and maker is None]


def _file_position(operation: Operation) -> tuple[float, float]:
    node = operation.node
    return (float("inf"), 0) if node is None else (node.scope.id, node.order)
