"""A virtual table over a tensor view: cells are read in tiles, as they come into sight."""

from functools import partial
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QItemSelectionRange,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemDelegate, QAbstractItemView, QApplication, QHeaderView, QTableView, QWidget

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from onnxlens.core.workbench.requests import Notice
from onnxlens.viewer import style

PAGE = 1_000_000  # rows or columns at a time: Qt's headers count pixels in 32 bits
_TILE = 32
_MOST_COPIED = 1_000_000
_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_ROOT = QModelIndex()


class _Cells(QAbstractTableModel):
    entered = Signal(str, bool)  # text, and whether its cell held another

    def __init__(self, bench: Workbench, parent: QObject) -> None:
        super().__init__(parent)
        self._bench = bench
        self._tiles: dict[tuple[int, int], list[list[str]]] = {}
        self._size = (0, 0)
        self.first = (0, 0)  # the tensor's row and column in the top left cell

    def reload(self) -> None:
        view, self._tiles = OpenTensor.of(self._bench).view, {}
        whole = (view.rows, view.columns) if view else (0, 0)
        self.first = (
            self.first[0] if self.first[0] < whole[0] else 0,
            self.first[1] if self.first[1] < whole[1] else 0,
        )
        size = (min(PAGE, whole[0] - self.first[0]), min(PAGE, whole[1] - self.first[1]))
        if size != self._size:
            self.beginResetModel()
            self._size = size
            self.endResetModel()
        else:
            self.layoutChanged.emit()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return self._size[0]

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return self._size[1]

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        return (
            str(section + self.first[orientation == Qt.Orientation.Horizontal]) if role == _Role.DisplayRole else None
        )

    def _text(self, index: _Index) -> str:
        view, row, column = OpenTensor.of(self._bench).view, index.row() + self.first[0], index.column() + self.first[1]
        if view is None or row >= view.rows or column >= view.columns:
            return ""
        top, left = tile = (row - row % _TILE, column - column % _TILE)
        if tile not in self._tiles:
            self._tiles = {} if len(self._tiles) > 200 else self._tiles
            self._tiles[tile] = view.cells(
                range(top, min(top + _TILE, view.rows)), range(left, min(left + _TILE, view.columns))
            )
        return self._tiles[tile][row - top][column - left]

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if role in (_Role.DisplayRole, _Role.EditRole):
            return self._text(index)
        if role == _Role.TextAlignmentRole:
            is_text = (view := OpenTensor.of(self._bench).view) and view.holds_text
            return (
                Qt.AlignmentFlag.AlignLeft if is_text else Qt.AlignmentFlag.AlignRight
            ) | Qt.AlignmentFlag.AlignVCenter
        if role == _Role.ForegroundRole and self._text(index) in ("nan", "inf", "-inf"):
            return style.colour("nonfinite")
        return None

    def flags(self, index: _Index) -> Qt.ItemFlag:
        view = OpenTensor.of(self._bench).view
        return super().flags(index) | (Qt.ItemFlag.ItemIsEditable if view and view.write else Qt.ItemFlag.NoItemFlags)

    def setData(self, index: _Index, value: Any, role: int = _Role.EditRole) -> bool:
        self.entered.emit(value, value != self._text(index))
        return True


class TensorTable(QTableView):
    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench, self.cells = bench, _Cells(bench, self)
        self._refused: str | None = None
        self._edited = (range(0), range(0))
        self._tabbed_from: int | None = None  # the column where a row of entries began
        self.setModel(self.cells)
        self.cells.entered.connect(self._enter)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ContiguousSelection)
        self.setFont(style.font(11))
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setAccessibleName("Elements")
        for header, size in ((self.verticalHeader(), 21), (self.horizontalHeader(), 96)):
            header.setMinimumSectionSize(16)
            header.setDefaultSectionSize(size)
            header.setHighlightSections(False)
            # With the table's own, a header asks every selected cell for its flags as it paints.
            header.setSelectionModel(QItemSelectionModel(self.cells, header))
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setFixedHeight(21)

    def go_to(self, row: int, column: int) -> None:
        self.cells.first = (row - row % PAGE, column - column % PAGE)
        self.cells.reload()
        self.setCurrentIndex(self.cells.index(row % PAGE, column % PAGE))
        self.scrollTo(self.currentIndex(), QAbstractItemView.ScrollHint.PositionAtCenter)

    def currentChanged(self, current: _Index, previous: _Index) -> None:
        super().currentChanged(current, previous)
        self._tabbed_from = None
        if (view := OpenTensor.of(self._bench).view) and current.isValid():
            view.move_cursor(current.row() + self.cells.first[0], current.column() + self.cells.first[1])

    def moveCursor(self, action: QAbstractItemView.CursorAction, modifiers: Qt.KeyboardModifier) -> QModelIndex:
        """Ctrl and an arrow go to the edge."""
        here, ways = self.currentIndex(), QAbstractItemView.CursorAction
        edges = {
            ways.MoveUp: here.siblingAtRow(0),
            ways.MoveDown: here.siblingAtRow(self.cells.rowCount() - 1),
            ways.MoveLeft: here.siblingAtColumn(0),
            ways.MoveRight: here.siblingAtColumn(self.cells.columnCount() - 1),
        }
        jumps = modifiers & Qt.KeyboardModifier.ControlModifier and action in edges
        return edges[action] if jumps else super().moveCursor(action, modifiers)

    def _chosen(self) -> tuple[range, range]:
        """The selected rows and columns of the tensor."""
        selection, here, (top, left) = self.selectionModel().selection(), self.currentIndex(), self.cells.first
        block = selection.first() if selection.contains(here) else QItemSelectionRange(here)
        return range(top + block.top(), top + block.bottom() + 1), range(left + block.left(), left + block.right() + 1)

    def edit(self, index: _Index, *how: Any) -> Any:
        """A click elsewhere changes the selection before it ends the entry, so the cells are noted here."""
        was_editing, chosen = self.state() == QAbstractItemView.State.EditingState, self._chosen()
        started = super().edit(index, *how)
        if not was_editing:
            self._edited = chosen
        return started

    def _enter(self, text: str, differs: bool) -> None:
        """Into every selected cell."""
        (rows, columns), view = self._edited, OpenTensor.of(self._bench).view
        if view and (differs or len(rows) * len(columns) > 1):
            self._refused = None if self._bench.take_typed(lambda: view.fill(rows, columns, text)) else text

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        """As in a spreadsheet, Enter goes down, and back to where Tabs began. The hint tells which key it was."""
        refused, self._refused = self._refused, None
        by_enter = hint == QAbstractItemDelegate.EndEditHint.SubmitModelCache
        if by_enter and refused is not None:  # it stays, to be corrected
            return
        here, hints = self.currentIndex(), QAbstractItemDelegate.EndEditHint
        start = here.column() if self._tabbed_from is None else self._tabbed_from
        super().closeEditor(editor, hint)
        if by_enter:
            self.setCurrentIndex(here.sibling(min(here.row() + 1, self.cells.rowCount() - 1), start))
            self._tabbed_from = None
        elif hint in (hints.EditNextItem, hints.EditPreviousItem) and self.currentIndex().row() == here.row():
            self._tabbed_from = start

    def keyPressEvent(self, event: QKeyEvent) -> None:
        view, clipboard = OpenTensor.of(self._bench).view, QApplication.clipboard()
        copies, pastes = event.matches(QKeySequence.StandardKey.Copy), event.matches(QKeySequence.StandardKey.Paste)
        if view is None or not self.currentIndex().isValid() or not (copies or pastes):
            super().keyPressEvent(event)
            return
        rows, columns = self._chosen()
        if pastes:
            self._bench.take_typed(partial(view.paste, rows, columns, clipboard.text()))
        elif len(rows) * len(columns) > _MOST_COPIED:
            self._bench.request(Notice("That is too many cells for the clipboard. Export the tensor instead."))
        else:
            clipboard.setText("\n".join("\t".join(row) for row in view.cells(rows, columns)))
