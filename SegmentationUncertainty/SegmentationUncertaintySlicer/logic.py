"""What the panel does, for the Python console and for scripts. It opens no dialog."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from SegmentationUncertaintyLib.catalogue import STUDIES
from SegmentationUncertaintyLib.errors import MissingPackageError
from SegmentationUncertaintyLib.progress import Progress, silent
from SegmentationUncertaintySlicer import packages, views
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import Run

SHOWN_RESULT = "result"


class SegmentationUncertaintyLogic(ScriptedLoadableModuleLogic):
    def analyse(self, command: str, *, progress: Progress = silent, **arguments: Any) -> SceneResult:
        """Run "brain", "cardiac" or "demo", wait, and show the result.

        The arguments are the command's options, with underscores for dashes. Scans are nodes or paths.
        """
        result = self.start(command, **arguments).wait(progress)
        self.show(result)
        return result

    def start(self, command: str, **arguments: Any) -> Run:
        """Start as `analyse` does, and return at once."""
        if lacking := packages.missing(*extrasFor(command, arguments)):
            raise MissingPackageError(
                f"This analysis needs {', '.join(one.name for one in lacking)}. Call installPackages() once, "
                "or press Apply in the panel."
            )
        roles = STUDIES[command].inputs if command in STUDIES else ()
        inputs = {role: arguments.pop(role) for role in roles if role in arguments}
        return Run(command, inputs, arguments)

    def installPackages(self, *, torch: bool = True) -> None:
        """Download and install what is missing. Without torch, only the brain method crf works."""
        packages.install(packages.missing("unet") if torch else packages.missing())

    def openResult(self, folder: Path | str) -> SceneResult:
        """Load and show a result folder, which is not needed afterwards."""
        result = loadResult(Path(folder), {}, None)
        self.show(result)
        return result

    def results(self) -> list[SceneResult]:
        return SceneResult.all()

    def show(self, result: SceneResult) -> None:
        self.getParameterNode().SetNodeReferenceID(SHOWN_RESULT, result.record.GetID())
        views.present(result)


def extrasFor(command: str, arguments: Mapping[str, Any]) -> list[str]:
    """Name the optional dependencies that a command line needs."""
    method = arguments.get("method") or (STUDIES[command].methods[0] if command in STUDIES else "crf")
    return [] if method == "crf" else ["unet"]
