"""Slicer's `qt` module over PySide6, refusing whatever PythonQt would refuse.

A Qt property hides its getter, unknown attributes cannot be set, and signals are connected by signature. Add
a class to `CLASSES` only if Qt 5.15 has it.
"""

import inspect
from functools import partial
from types import ModuleType

from PySide6 import QtCore, QtGui, QtWidgets

CLASSES = {
    QtCore: "QEvent QObject QTimer QUrl",
    QtGui: "QDesktopServices QIcon QKeySequence QShortcut QTextDocumentFragment",
    QtWidgets: "QApplication QCheckBox QComboBox QDoubleSpinBox QFileDialog QGridLayout QHBoxLayout QLabel "
    "QLineEdit QProgressBar QPushButton QSizePolicy QSpinBox QVBoxLayout QWidget",
}


class StaticMethods(type):
    """Also gives the values of enums."""

    def __getattr__(cls, name):
        member = getattr(cls.real_class, name)
        return partial(_call, member) if callable(member) else member


class Strict(metaclass=StaticMethods):
    """`real` is the PySide6 object, for tests only. A subclass's Python properties act as Qt properties."""

    real_class = None

    def __init__(self, *arguments):
        vars(self)["real"] = self.real_class(*map(_unwrapped, arguments))

    def __getattr__(self, name):
        if self._is_property(name):
            return self.real.property(name)
        member = getattr(self.real, name)
        if isinstance(member, QtCore.SignalInstance):
            raise AttributeError(f"connect to {name} by its signature")
        return partial(_call, member)

    def __setattr__(self, name, value):
        if name.startswith("_") or isinstance(inspect.getattr_static(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif not (self._is_property(name) and self.real.setProperty(name, _unwrapped(value))):
            raise AttributeError(f"{type(self).__name__} has no writable property {name} for {value!r}")

    def connect(self, signature, slot):
        meta = self.real.metaObject()
        index = meta.indexOfSignal(signature)
        assert index >= 0, f"{type(self).__name__} has no signal {signature}"
        count = meta.method(index).parameterCount()
        getattr(self.real, signature.partition("(")[0]).connect(lambda *sent: fitted(slot, sent[:count]))

    def _is_property(self, name):
        return isinstance(self.real, QtCore.QObject) and self.real.metaObject().indexOfProperty(name) >= 0


def fitted(slot, arguments):
    """Call a slot with as many of a signal's arguments as it takes."""
    parameters = inspect.signature(slot).parameters.values()
    takes_all = any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters)
    slot(*(arguments if takes_all else arguments[: len(parameters)]))


def qt_module():
    module = ModuleType("qt")
    module.Qt = QtCore.Qt
    for source, names in CLASSES.items():
        for name in names.split():
            setattr(module, name, StaticMethods(name, (Strict,), {"real_class": getattr(source, name)}))
    return module


def _unwrapped(value):
    return value.real if isinstance(value, Strict) else value


def _call(function, *arguments):
    value = function(*map(_unwrapped, arguments))
    if not isinstance(value, QtCore.QObject):
        return value
    wrapper = object.__new__(Strict)
    vars(wrapper)["real"] = value
    return wrapper
