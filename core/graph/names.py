"""New names for values, nodes and dimensions."""

from collections.abc import Callable, Iterable


class Names:
    """Hands out names that are not taken."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._numbers: dict[str, int] = {}

    def fresh(self, stem: str, is_taken: Callable[[str], object] | None = None) -> str:
        """`stem`, with a number if need be. `is_taken` rules out further names."""
        name = stem
        while name in self.taken or (is_taken and is_taken(name)):
            self._numbers[stem] = self._numbers.get(stem, 0) + 1
            name = f"{stem}_{self._numbers[stem]}"
        self.taken.add(name)
        return name
