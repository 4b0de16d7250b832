"""Stand-ins for the CTK and MRML widgets, with only the members that the real ones are known to have."""

from operator import attrgetter

import slicer
from PySide6 import QtCore, QtWidgets

from Testing.extension.desktop.strict_qt import Strict, fitted

WIDGET_MEMBERS = {"enabled", "toolTip", "setVisible", "isVisible", "setSizePolicy", "parent"}


class StandIn(Strict):
    """Of the widget that draws it, only `WIDGET_MEMBERS` show through."""

    real_class = QtWidgets.QWidget
    signature = None

    def __init__(self):
        super().__init__()
        self._slots = []

    def __getattr__(self, name):
        if name not in WIDGET_MEMBERS:
            raise AttributeError(f"{type(self).__name__} has no {name}")
        return super().__getattr__(name)

    def connect(self, signature, slot):
        assert signature == self.signature
        self._slots.append(slot)

    def _is_property(self, name):
        return name in WIDGET_MEMBERS and super()._is_property(name)

    def _emit(self, value):
        for slot in self._slots:
            fitted(slot, [value])

    def _lay_out(self, *parts):
        layout = QtWidgets.QHBoxLayout(self.real)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in parts:
            layout.addWidget(part)


def stored(name):
    """A property that is only kept, in `_<name>`, and whose change calls `_update`."""

    def write(self, value):
        setattr(self, f"_{name}", value)
        self._update()

    return property(attrgetter(f"_{name}"), write)


class ctkCollapsibleButton(StandIn):
    HEADER_HEIGHT = 26
    signature = "contentsCollapsed(bool)"
    text, collapsed = stored("text"), stored("collapsed")

    def __init__(self):
        super().__init__()
        self._text, self._collapsed = "", False
        self._header = QtWidgets.QPushButton(self.real)
        self._header.setStyleSheet("text-align: left; padding-left: 6px")
        self.real.resizeEvent = lambda event: self._header.resize(event.size().width(), self.HEADER_HEIGHT)
        self.real.setContentsMargins(0, self.HEADER_HEIGHT, 0, 0)

    def _update(self):
        self._header.setText(f"{'▸' if self._collapsed else '▾'}  {self._text}")
        self.real.setMinimumHeight(self.HEADER_HEIGHT * self._collapsed)
        self.real.setMaximumHeight(self.HEADER_HEIGHT if self._collapsed else 2**24 - 1)
        self._emit(self._collapsed)


class ctkSliderWidget(StandIn):
    signature = "valueChanged(double)"
    minimum, maximum, decimals, singleStep = map(stored, ("minimum", "maximum", "decimals", "singleStep"))
    value = property(lambda self: self._box.value())

    def __init__(self):
        super().__init__()
        self._minimum, self._maximum, self._decimals, self._singleStep = 0, 99, 2, 1
        self._slider, self._box = QtWidgets.QSlider(QtCore.Qt.Horizontal), QtWidgets.QDoubleSpinBox()
        self._lay_out(self._slider, self._box)
        self._box.valueChanged.connect(lambda value: self._emit(value))

    def setValue(self, value):
        self._box.setValue(value)
        self._slider.setValue(round(99 * (value - self._minimum) / (self._maximum - self._minimum)))

    def _update(self):
        self._box.setDecimals(self._decimals)
        self._box.setRange(self._minimum, self._maximum)


class ctkPathLineEdit(StandIn):
    Dirs, Files = 1, 2
    signature = "currentPathChanged(QString)"
    filters, showHistoryButton = stored("filters"), stored("showHistoryButton")
    currentPath = property(lambda self: self._edit.text())

    def __init__(self):
        super().__init__()
        self._edit = QtWidgets.QLineEdit()
        self._lay_out(self._edit, QtWidgets.QToolButton(text="…"))
        self._edit.textChanged.connect(lambda text: self._emit(text))

    def setCurrentPath(self, path):
        self._edit.setText(path)

    def _update(self):
        pass


class qMRMLNodeComboBox(StandIn):
    """Like the real one, it moves to a neighbouring node when its own is removed."""

    real_class = QtWidgets.QComboBox
    signature = "currentNodeChanged(vtkMRMLNode*)"
    nodeTypes, showChildNodeTypes = stored("nodeTypes"), stored("showChildNodeTypes")
    noneEnabled, noneDisplay = stored("noneEnabled"), stored("noneDisplay")
    addEnabled, removeEnabled = stored("addEnabled"), stored("removeEnabled")
    selectNodeUponCreation = stored("selectNodeUponCreation")

    def __init__(self):
        super().__init__()
        self._nodeTypes, self._showChildNodeTypes, self._attributes = [], True, {}
        self._noneEnabled, self._noneDisplay = False, "None"
        self._scene, self._current, self._listed, self._observers = None, None, [], []
        self.real.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToContents)
        self.real.destroyed.connect(lambda: [self._scene.RemoveObserver(tag) for tag in self._observers])

    def addAttribute(self, node_type, name, value):
        assert node_type in self._nodeTypes
        self._attributes[name] = value

    def setMRMLScene(self, scene):
        self._scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self._observers.append(scene.AddObserver(event, lambda *_: self._update()))
        self._update()

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        node = node if node in self._listed else None
        self.real.setCurrentIndex(self._listed.index(node) if node in self._listed else -1)
        if node is not self._current:
            self._current = node
            self._emit(node)

    def _update(self):
        if not self._scene:
            return
        position = max(self.real.currentIndex(), 0)
        self._listed = [None] * self._noneEnabled + [
            node
            for kind in self._nodeTypes
            for node in slicer.util.getNodesByClass(kind)
            if (self._showChildNodeTypes or node.GetClassName() == kind)
            and not node.GetHideFromEditors()
            and all(node.GetAttribute(name) == value for name, value in self._attributes.items())
        ]
        self.real.clear()
        self.real.addItems([node.GetName() if node else self._noneDisplay for node in self._listed])
        neighbour = self._listed[min(position, len(self._listed) - 1)] if self._listed else None
        self.setCurrentNode(self._current if self._current in self._listed else neighbour)


class qMRMLSegmentEditorWidget:
    """It paints nothing, and keeps its choices in its node, as the real one does."""

    __slots__ = ("_node", "autoShowSourceVolumeNode", "maximumNumberOfUndoStates")

    def setMRMLScene(self, scene):
        assert scene in (None, slicer.mrmlScene)

    def setMRMLSegmentEditorNode(self, node):
        self._node = node

    def mrmlSegmentEditorNode(self):
        return self._node

    def setSegmentationNode(self, node):
        self._node.SetAndObserveSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        self._node.SetAndObserveSourceVolumeNode(node)

    def setCurrentSegmentID(self, identifier):
        self._node.SetSelectedSegmentID(identifier)

    def setActiveEffectByName(self, name):
        self._node.SetActiveEffectName(name)
