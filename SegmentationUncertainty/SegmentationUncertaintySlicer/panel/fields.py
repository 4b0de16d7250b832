"""The controls that hold a value, and the layouts that they sit in."""

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

LABEL_WIDTH = 92
# Wrapped text takes several rounds of events to find its height.
LAYOUT_MS = (50, 180)
MAIN_BUTTON = "QPushButton { font-weight: bold; min-height: 1.8em; }"


@dataclass(frozen=True)
class Field:
    """A widget, the signal of its changes, and its value in the terms of the command line."""

    widget: Any
    signal: str
    read: Callable[[], Any]
    write: Callable[[Any], None]
    holdsNode: bool = False

    def onChange(self, slot: Callable[[], None]) -> None:
        self.widget.connect(self.signal, lambda *_: slot())


def choice(labels: Mapping[Any, str]) -> Field:
    box, values = qt.QComboBox(), list(labels)
    for label in labels.values():
        box.addItem(label)
    return Field(
        box,
        "currentIndexChanged(int)",
        lambda: values[box.currentIndex],
        lambda value: box.setCurrentIndex(values.index(value) if value in values else 0),
    )


def text(placeholder: str) -> Field:
    edit = qt.QLineEdit()
    edit.placeholderText = placeholder
    return Field(edit, "textChanged(QString)", lambda: edit.text, edit.setText)


def check(text: str) -> Field:
    box = qt.QCheckBox(text)
    return Field(box, "toggled(bool)", lambda: box.checked, box.setChecked)


def number(least: int, most: int, *, value: int, suffix: str = "") -> Field:
    box = qt.QSpinBox()
    box.setRange(least, most)
    box.setValue(value)
    box.setSuffix(suffix)
    return Field(box, "valueChanged(int)", lambda: box.value, box.setValue)


def optionalNumber(least: float, most: float, *, unset: str, suffix: str = "", decimals: int = 0) -> Field:
    """One step below `least`, the box reads `unset` and its value is None."""
    box, blank = qt.QDoubleSpinBox(), least - 1
    box.setDecimals(decimals)
    box.setRange(blank, most)
    box.setValue(blank)
    box.setSpecialValueText(unset)
    box.setSuffix(suffix)
    return Field(
        box,
        "valueChanged(double)",
        lambda: None if box.value == blank else (float if decimals else int)(box.value),
        lambda value: box.setValue(blank if value is None else value),
    )


def slider(least: float, most: float, *, decimals: int) -> Field:
    widget = ctk.ctkSliderWidget()
    widget.decimals, widget.singleStep, widget.minimum, widget.maximum = decimals, most / 20, least, most
    return Field(widget, "valueChanged(double)", lambda: widget.value, widget.setValue)


def path(*, folder: bool) -> Field:
    edit = ctk.ctkPathLineEdit()
    edit.filters = ctk.ctkPathLineEdit.Dirs if folder else ctk.ctkPathLineEdit.Files
    edit.showHistoryButton = False

    def write(value: Path | str | None) -> None:
        edit.setCurrentPath(str(value or ""))

    return Field(edit, "currentPathChanged(QString)", lambda: edit.currentPath or None, write)


def node(*kinds: str, none: str = "None", mark: str | None = None) -> Field:
    """Offer the nodes of exactly these classes, and with `mark` only those that have that attribute."""
    box = slicer.qMRMLNodeComboBox()
    box.nodeTypes = list(kinds)
    box.showChildNodeTypes = box.addEnabled = box.removeEnabled = box.selectNodeUponCreation = False
    box.noneEnabled = True
    box.noneDisplay = none
    for kind in kinds if mark else ():
        box.addAttribute(kind, mark, "1")
    box.setMRMLScene(slicer.mrmlScene)
    _keepNarrow(box)
    return Field(box, "currentNodeChanged(vtkMRMLNode*)", box.currentNode, box.setCurrentNode, holdsNode=True)


def button(text: str, slot: Callable[[], None], tip: str) -> Any:
    widget = qt.QPushButton(text)
    widget.toolTip = tip
    widget.connect("clicked()", lambda: slot())
    return widget


class Listing:
    """A drop-down list whose lines change. `chosen` gets the position of the line that the user picks."""

    def __init__(self, chosen: Callable[[int], None]) -> None:
        self.widget = qt.QComboBox()
        _keepNarrow(self.widget)
        self.widget.connect("activated(int)", chosen)
        self._lines: Sequence[str] = []

    def show(self, lines: Sequence[str], current: int | None) -> None:
        if lines != self._lines:
            self._lines = lines
            self.widget.clear()
            self.widget.addItems(lines)
        self.widget.setCurrentIndex(-1 if current is None else current)


def key(name: str, parent: Any, slot: Callable[[], None]) -> Any:
    """It works throughout the window, while `parent` is on show."""
    shortcut = qt.QShortcut(qt.QKeySequence(name), parent)
    shortcut.connect("activated()", slot)
    return shortcut


def richLabel() -> Any:
    """Whatever goes into it must have been through `escaped`."""
    label = qt.QLabel()
    label.setTextFormat(qt.Qt.RichText)
    label.setTextInteractionFlags(qt.Qt.TextBrowserInteraction)
    _keepNarrow(label, qt.QSizePolicy.Preferred)
    label.wordWrap = True
    return label


def escaped(text: str) -> str:
    return html.escape(text).replace("\n", "<br>")


def row(*widgets: Any, widest: int | None = None) -> Any:
    """`widest` is the position of a widget that takes all spare room."""
    holder = qt.QWidget()
    layout = qt.QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    if widest is not None:
        layout.setStretch(widest, 1)
    return holder


def reveal(widget: Any, through: Any = None) -> None:
    """Scroll the panel to a widget, once that has its new size, and if there is room `through` another."""

    def scroll() -> None:
        area = widget.parent()
        while area and not area.inherits("QScrollArea"):
            area = area.parent()
        for shown in filter(None, (through, widget)) if area else ():
            area.ensureWidgetVisible(shown, 0, 0)

    for delayMs in LAYOUT_MS:
        timer = qt.QTimer(widget)
        timer.setSingleShot(True)
        timer.connect("timeout()", scroll)
        timer.start(delayMs)


def _keepNarrow(widget: Any, vertical: Any = qt.QSizePolicy.Fixed) -> None:
    """Slicer widens the panel to fit the longest name or path, unless its widget asks for no width."""
    widget.setSizePolicy(qt.QSizePolicy.Ignored, vertical)


class Form:
    """Labelled rows, in a plain widget or under a title that folds them away.

    A grid, because Qt 5's form layout leaves gaps where rows are hidden.
    """

    def __init__(self, title: str | None = None, *, collapsed: bool = False) -> None:
        self.widget = ctk.ctkCollapsibleButton() if title else qt.QWidget()
        self._grid = qt.QGridLayout(self.widget)
        self._grid.setColumnMinimumWidth(0, LABEL_WIDTH)
        self._grid.setColumnStretch(1, 1)
        self._rows: list[list[Any]] = []
        if title:
            self.widget.text, self.widget.collapsed = title, collapsed
            self.widget.connect(
                "contentsCollapsed(bool)", lambda isFolded: None if isFolded else reveal(self.widget)
            )
        else:
            self._grid.setContentsMargins(0, 0, 0, 0)

    def add(self, label: str, widget: Any, tip: str = "") -> None:
        caption = qt.QLabel(label)
        caption.toolTip = widget.toolTip = tip
        _keepNarrow(widget)
        self._grid.addWidget(caption, len(self._rows), 0)
        self._grid.addWidget(widget, len(self._rows), 1)
        self._rows.append([widget, caption])

    def addWide(self, *widgets: Any) -> None:
        for widget in widgets:
            self._grid.addWidget(widget, len(self._rows), 0, 1, 2)
            self._rows.append([widget])

    def setShown(self, widget: Any, shown: bool) -> None:
        for member in next(members for members in self._rows if members[0] is widget):
            member.setVisible(shown)
