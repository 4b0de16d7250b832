"""An output folder in the scene.

One table node is its record. It refers to the other nodes, and holds the whole folder as a ZIP archive, so
that the files are saved, reloaded and deleted with the scene, and never wait in a temporary folder. A text
node would do, but the Data module would show all of it as a tooltip.
"""

import base64
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import slicer
import vtk

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.io.results.folder import MANIFEST_FILE, Output, staged
from SegmentationUncertaintySlicer.workspace import newWorkspace

RECORD_CLASS = "vtkMRMLTableNode"
PART_MARK = "SegmentationUncertainty.Part"
ROW_BYTES = 3 * 1024
Content = TypeVar("Content")


class _Rows(io.RawIOBase):
    """A record's archive as a file, so that reading one small member decodes only its rows."""

    def __init__(self, column: Any) -> None:
        self._column, self._position, last = column, 0, column.GetNumberOfValues() - 1
        self._size = last * ROW_BYTES + len(self._decoded(last, last + 1)) if last >= 0 else 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        start, stop = self._position, self._size if size < 0 else min(self._position + size, self._size)
        data = self._decoded(start // ROW_BYTES, -(-stop // ROW_BYTES))[start % ROW_BYTES :][
            : max(stop - start, 0)
        ]
        self._position += len(data)
        return data

    def _decoded(self, first: int, end: int) -> bytes:
        return base64.b64decode("".join(map(self._column.GetValue, range(first, end))))


class SceneFolder:
    """Wraps a record, and keeps no state of its own. `mark` is the attribute that tells the record's kind."""

    mark: ClassVar[str]
    output: ClassVar[Output] = Output.RESULT

    def __init__(self, record: Any) -> None:
        self.record = record

    @property
    def name(self) -> str:
        return self.record.GetName()

    @property
    def folderItem(self) -> int:
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        return hierarchy.GetItemParent(hierarchy.GetItemByDataNode(self.record))

    @classmethod
    def all(cls) -> list[Self]:
        return [
            cls(record)
            for record in slicer.util.getNodesByClass(RECORD_CLASS)
            if record.GetAttribute(cls.mark)
        ]

    @classmethod
    def packed(cls, folder: Path, name: str) -> Self:
        """Add a record of the files that we wrote in `folder`, which may also hold the user's."""
        try:
            ours = json.loads((folder / MANIFEST_FILE).read_bytes())["sha256"]
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"{folder} has no usable {MANIFEST_FILE}. Copy the whole result again."
            ) from error
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", strict_timestamps=False) as archive:
            for path in sorted(folder.iterdir()):
                if path.name in ours:
                    archive.write(path, path.name)
        stream.seek(0)
        column = vtk.vtkStringArray()
        column.SetName("The result folder, as ZIP in Base64")
        while chunk := stream.read(ROW_BYTES):
            column.InsertNextValue(base64.b64encode(chunk).decode())
        record = slicer.vtkMRMLTableNode()
        record.SetName(name)
        record.SetAttribute(cls.mark, "1")
        record.AddColumn(column)
        record.SetLocked(True)
        return cls(slicer.mrmlScene.AddNode(record))

    def read(self, reader: Callable[[Path], Content], *files: str) -> Content:
        """Call one of the library's readers on a folder that holds these files."""
        with newWorkspace() as folder:
            self.extract(Path(folder), files)
            try:
                return reader(Path(folder))
            except ModuleNotFoundError as error:
                # A scene can come from a release, or a computer, with other packages.
                raise MissingPackageError(
                    f"{self.name} is whole, but reading its numbers needs the package {error.name}. "
                    "Install it from the panel, or call installPackages()."
                ) from error

    def node(self, role: str, phase: Phase = None) -> Any:
        """Return a node, or None if there is none or the user has deleted it."""
        return self.record.GetNodeReference(_referenceRole(role, phase))

    def referenced(self) -> list[Any]:
        roles = map(self.record.GetNthNodeReferenceRole, range(self.record.GetNumberOfNodeReferenceRoles()))
        return [*filter(None, map(self.node, roles))]

    def setNode(self, role: str, phase: Phase, node: Any) -> None:
        self.record.SetNodeReferenceID(_referenceRole(role, phase), node.GetID())

    def setting(self, name: str, default: Any = None) -> Any:
        """Return what `remember` stored, also after the scene has been reloaded."""
        stored = self.record.GetAttribute(f"SegmentationUncertainty.{name}")
        return json.loads(stored) if stored else default

    def remember(self, name: str, value: Any) -> None:
        self.record.SetAttribute(f"SegmentationUncertainty.{name}", json.dumps(value))

    def extract(self, folder: Path, files: Sequence[str] | None = None) -> None:
        """Write the result's files, or only the named ones, as they were computed."""
        with self._archive() as archive:
            archive.extractall(folder, files)

    def holds(self, file: str) -> bool:
        with self._archive() as archive:
            return file in archive.namelist()

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(_Rows(self.record.GetTable().GetColumn(0))) as archive:
                yield archive
        except (ValueError, KeyError, AttributeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"The files of {self.name} were changed, or not saved with the scene. "
                "Open its result folder, or run the analysis again."
            ) from error

    def save(self, out: Path | str, *, overwrite: bool = False) -> None:
        """Write the result folder, as the command line does."""
        with staged(Path(out), self.output, overwrite=overwrite) as folder:
            self.extract(folder)

    def whyGone(self) -> str | None:
        return None if slicer.mrmlScene.IsNodePresent(self.record) else f"{self.name} was deleted"

    def parts(self) -> list[Any]:
        """Return the nodes in its folder."""
        hierarchy, items = slicer.mrmlScene.GetSubjectHierarchyNode(), list[int]()
        hierarchy.GetItemChildren(self.folderItem, items)
        return [*filter(None, map(hierarchy.GetItemDataNode, items))]

    def remove(self) -> None:
        """Delete the result's folder from the scene, with all that is in it."""
        folder = self.folderItem
        # Removing the folder at once, or the colours before what they colour, would log errors.
        for node in reversed(self.parts()):
            slicer.mrmlScene.RemoveNode(node)
        slicer.mrmlScene.GetSubjectHierarchyNode().RemoveItem(folder)


def _referenceRole(role: str, phase: Phase) -> str:
    return f"{role}.{phase}" if phase else role
