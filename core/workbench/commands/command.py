"""What a command is."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from onnxlens.core.workbench.workbench import Workbench


@dataclass(frozen=True)
class Command:
    """A row of the table that menus, toolbars, shortcuts and the palette are all made from."""

    id: str
    title: str
    keys: tuple[str, ...] = ()  # as Qt spells them; Ctrl is ⌘ on macOS
    icon: str = ""
    run: Callable[[Workbench], object] | None = None  # None: it needs a screen, and each face does it by its id
    enabled: Callable[[Workbench], object] | None = None
    checked: Callable[[Workbench], bool] | None = None
    detail: Callable[[Workbench], str] | None = None  # follows the title, as in 'Undo Set axis of Softmax'
    on_canvas: bool = False  # its keys work only while the picture has the focus, since text fields need them too
    needs_model: bool = True
    on_lens: bool = True  # it makes sense for a picture of two models as well

    def is_enabled(self, bench: Workbench | None) -> bool:
        if bench is None:
            return not self.needs_model
        if bench.lens and not self.on_lens:
            return False
        return self.enabled is None or bool(self.enabled(bench))

    def label(self, bench: Workbench | None) -> str:
        return f"{self.title} {self.detail(bench)}".strip() if bench and self.detail else self.title


Menu = list[list[Command]]  # groups, with a line between them


def not_on_lens(menu: Menu) -> Menu:
    return [[replace(command, on_lens=False) for command in group] for group in menu]
