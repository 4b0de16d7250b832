"""Where the exports lie in a tree of folders, going by a few headers of each. No folder is read whole."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.cases.layouts import entries_of
from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintyLib.io.images.archives import File, files_in, is_zip
from SegmentationUncertaintyLib.io.images.dicom.headers import read_frames
from SegmentationUncertaintyLib.io.images.formats import header_reader, refusing
from SegmentationUncertaintyLib.io.results.folder import MANIFEST_FILE
from SegmentationUncertaintyLib.io.results.summary import SUMMARY_FILE

MOST_DEPTH = 12
HEADERS_SAMPLED = 5


@dataclass
class Tree:
    """A folder or zip that holds images.

    Attributes
    ----------
    series
        The numbers of the series that were met in it, at any depth, by examination.
    identities
        Those of the headers that were read.
    is_leaf, is_scanners
        Whether images lie directly in it, and whether it holds DICOM or dcm2niix's JSON at any depth.
    """

    path: Path
    series: dict[tuple, set[object]] = field(default_factory=dict)
    identities: set[Identity] = field(default_factory=set)
    children: list["Tree"] = field(default_factory=list)
    is_leaf: bool = False
    is_scanners: bool = False

    @property
    def is_divisible(self) -> bool:
        """Say whether its children are exports in their own right, and not the series of one."""
        met: dict[tuple, set[object]] = {}
        for child in self.children:
            for examination, numbers in child.series.items():
                if met.setdefault(examination, numbers).isdisjoint(numbers):
                    return False
        return not self.is_leaf

    def exports(self) -> list[Path]:
        inner = [path for child in self.children for path in child.exports()] if self.is_divisible else []
        return inner if len(inner) > 1 else [self.path]


def tree_of(path: Path, depth: int = 0) -> Tree | None:
    tree = Tree(path)
    try:
        with refusing(path):
            entries = [] if path.is_file() else entries_of(path)
            files = files_in(path) if path.is_file() else [entry for entry in entries if entry.is_file()]
    except InputError:
        # Its case will name the cause.
        return Tree(path, is_leaf=True)
    if (path / ".cohort").is_dir() or all((path / name).is_file() for name in (MANIFEST_FILE, SUMMARY_FILE)):
        return None
    _sample(tree, files)
    is_scanners_leaf = tree.is_scanners
    folders = [entry for entry in entries if entry.is_dir()]
    zips = [entry for entry in entries if is_zip(entry) and entry.with_suffix("") not in folders]
    for entry in sorted(folders + zips) if depth < MOST_DEPTH else []:
        is_loop = entry.is_symlink() and path.resolve().is_relative_to(entry.resolve())
        if not is_loop and (child := tree_of(entry, depth + 1)):
            tree.children.append(child)
            tree.is_scanners |= child.is_scanners
            tree.identities |= child.identities
            for examination, numbers in child.series.items():
                tree.series.setdefault(examination, set()).update(numbers)
    # A template or a reference beside subfolders makes no export of their parent.
    tree.is_leaf &= is_scanners_leaf or not tree.children
    return tree if tree.is_leaf or tree.children else None


def _sample(tree: Tree, files: Sequence[File]) -> None:
    converted = [file for file in files if header_reader(file)]
    others = [file for file in files if not header_reader(file)]
    for file in others[:: max(len(others) // HEADERS_SAMPLED, 1)]:
        with suppress(InputError, OSError):
            if isinstance(frames := read_frames(file), list) and frames:
                own = frames[0].identity
                examination = own.patient, own.date, "" if own.is_named else own.study_uid
                tree.identities.add(own)
                tree.series.setdefault(examination, set()).add(frames[0].series_number)
                tree.is_leaf = tree.is_scanners = True
    if converted and not tree.is_leaf:
        tree.is_leaf = True
        names = {file.name for file in others}
        tree.is_scanners = any(f"{file.name.partition('.nii')[0]}.json" in names for file in converted)
        # A converter may give each series a folder, which is then named after that series.
        if len(converted) == 1 and tree.is_scanners:
            tree.series[tree.path.parent,] = {converted[0].name}
