"""Search, and under it the outline or what was found."""

from PySide6.QtCore import QEvent, QModelIndex, QObject, QPersistentModelIndex, QRect, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QLineEdit, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.search.index import HINT
from onnxlens.core.workbench.features.search.search import Search
from onnxlens.core.workbench.outline import Entry, outline, path_to
from onnxlens.viewer import style
from onnxlens.viewer.lists import ListRow, RowDelegate, RowList
from onnxlens.viewer.parts import Label, boxed

_KEY = Qt.ItemDataRole.UserRole + 1


class Outline(QTreeWidget):
    """A level's rows are made when it is first opened."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._entries: dict[str, tuple[Entry, QTreeWidgetItem]] = {}
        self.setHeaderHidden(True)
        self.setIndentation(13)
        self.setViewportMargins(7, 0, 0, 0)
        self.setUniformRowHeights(True)
        self.setItemDelegate(RowDelegate(self))
        self.setAccessibleName("Outline")
        self.itemExpanded.connect(self._fill)
        self.itemClicked.connect(self._chosen)
        self.itemActivated.connect(self._chosen)

    def rebuild(self) -> None:
        opened = [key for key, (_, item) in self._entries.items() if item.isExpanded()]
        scrolled = self.verticalScrollBar().value()
        self._entries = {}
        self.clear()
        self._add(self.invisibleRootItem(), None)
        for key in opened:
            if key in self._entries:
                self._entries[key][1].setExpanded(True)
        self.executeDelayedItemsLayout()
        self.verticalScrollBar().setValue(scrolled)

    def _add(self, parent: QTreeWidgetItem, entry: Entry | None) -> None:
        for child in outline(self._bench.drawing.builder, entry):
            item = QTreeWidgetItem(parent, [child.title])
            item.setData(
                0, Qt.ItemDataRole.UserRole, ListRow(child.title, child.detail, child.icon, child.tint).packed()
            )
            item.setData(0, _KEY, child.key)
            if child.has_children:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            self._entries[child.key] = (child, item)

    def _fill(self, item: QTreeWidgetItem) -> None:
        if not item.childCount():
            self._add(item, self._entries[item.data(0, _KEY)][0])

    def _chosen(self, item: QTreeWidgetItem) -> None:
        subject = self._entries[item.data(0, _KEY)][0].subject
        item.setExpanded(not item.isExpanded()) if subject is None else self._bench.go_to(subject)

    def follow_selection(self, opening: bool) -> None:
        """Only a new selection is `opening`: an edit leaves folded what was folded."""
        subject = self._bench.selection.only
        path = [] if subject is None else path_to(self._bench.drawing.builder, subject)
        for key in path[:-1] if opening else ():
            if key in self._entries:
                self._entries[key][1].setExpanded(True)
        is_in_sight = all(key in self._entries and self._entries[key][1].isExpanded() for key in path[:-1])
        if path and path[-1] in self._entries and is_in_sight:  # Qt opens the way to its current item
            self.setCurrentItem(self._entries[path[-1]][1])
        else:
            self.clearSelection()

    def keyboardSearch(self, search: str) -> None:
        """Qt would move the mark to a row that is not what is selected."""

    def drawBranches(self, painter: QPainter, rect: QRect, index: QModelIndex | QPersistentModelIndex) -> None:
        item = self.itemFromIndex(index)
        painter.fillRect(rect, style.colour("accent_soft" if item.isSelected() else "panel"))
        if item.childIndicatorPolicy() == QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator:
            area = QRectF(rect.right() - 11, rect.center().y() - 5, 12, 12)
            style.paint_icon(
                painter, "chevron-down" if item.isExpanded() else "chevron-right", area, style.colour("faint")
            )


class Sidebar(QWidget):
    def __init__(self, bench: Workbench, leave_to: QWidget) -> None:
        super().__init__()
        self._bench, self._leave_to = bench, leave_to
        self.search = QLineEdit()
        self.search.setObjectName("search")
        self.search.setPlaceholderText("Search")
        self.search.setToolTip(style.tooltip(HINT))
        self.search.addAction(style.icon("search", "faint"), QLineEdit.ActionPosition.LeadingPosition)
        self._clear = self.search.addAction(style.icon("x", "faint"), QLineEdit.ActionPosition.TrailingPosition)
        self._clear.triggered.connect(self.search.clear)
        self._status = Label(role="muted", font=style.font(11))
        self.outline, self.results = Outline(bench), RowList(two_lines=True)
        column, top = boxed(QVBoxLayout(self)), boxed(QVBoxLayout(), (10, 10, 10, 6), 6)
        top.addWidget(self.search)
        top.addWidget(self._status)
        column.addLayout(top)
        column.addWidget(self.outline, 1)
        column.addWidget(self.results, 1)
        self.setMinimumWidth(150)
        for clicked in (self.outline.itemClicked, self.results.itemClicked):
            clicked.connect(lambda *_: leave_to.setFocus())  # so that the keys for a selection work
        self.search.installEventFilter(self)
        self.search.textChanged.connect(Search.of(bench).find)
        self.results.currentRowChanged.connect(self._chosen)
        self.results.itemActivated.connect(lambda item: self._chosen(self.results.row(item)))
        self.show_results()

    def show_results(self) -> None:
        found, searching = Search.of(self._bench).results, bool(Search.of(self._bench).query.strip())
        hits = [] if isinstance(found, str) else found.hits
        self.results.show_rows([ListRow(hit.title, hit.detail, tint=hit.tint) for hit in hits])
        if isinstance(found, str):
            self._status.set_text(found, "error")
        else:
            self._status.set_text(found.summary, "muted")
        for widget in (self._status, self.results, self._clear):
            widget.setVisible(searching)
        self.outline.setVisible(not searching)

    def _chosen(self, row: int) -> None:
        Search.of(self._bench).go_to_hit(row)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn:
            Search.of(self._bench).prepare()
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress):
            return False
        if event.key() == Qt.Key.Key_Escape:
            self.search.clear()
            self._leave_to.setFocus()
        elif event.key() == Qt.Key.Key_Tab and Search.of(self._bench).query:
            self._leave_to.setFocus()
        elif event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            backwards = event.key() == Qt.Key.Key_Up or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self.results.move_by(-1 if backwards else 1)
        else:
            return False
        return True
