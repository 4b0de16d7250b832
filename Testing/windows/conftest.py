import builtins
import errno
import io
import os
import sys
from contextlib import contextmanager

import pytest


@pytest.fixture
def held():
    """Hold a file as another program does: nobody may rename it, nor read it unless it is `readable`."""
    return _held_by_windows if sys.platform == "win32" else _held_in_pretence


@contextmanager
def _held_by_windows(path, *, readable):
    import _winapi

    handle = _winapi.CreateFile(
        str(path), _winapi.GENERIC_READ, int(readable), 0, _winapi.OPEN_EXISTING, 0, 0
    )
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


@contextmanager
def _held_in_pretence(path, *, readable):
    """Linux has no such locks, so this process is given Windows' errors."""

    def refusing(function):
        def call(*arguments, **options):
            if str(path) in map(str, arguments):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return function(*arguments, **options)

        return call

    reads = [] if readable else [(io, "open"), (builtins, "open")]
    with pytest.MonkeyPatch.context() as patch:
        for module, name in [(os, "rename"), (os, "replace"), *reads]:
            patch.setattr(module, name, refusing(getattr(module, name)))
        yield
