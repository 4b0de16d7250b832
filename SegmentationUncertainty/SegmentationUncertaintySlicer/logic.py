"""What the panel does, for the Python console and for scripts. It opens no dialog."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintySlicer import analysis, comparison, correction, export, packages, views
from SegmentationUncertaintySlicer.loading import openFolder
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import Job, Outcome, Run

SHOWN_RESULT = "result"


class SegmentationUncertaintyLogic(ScriptedLoadableModuleLogic):
    def analyse(self, command: str, *, progress: Progress = silent, **arguments: Any) -> SceneResult:
        """Run a study's command or "demo", wait, and show the result.

        The arguments are the command's options, with underscores for dashes. Scans are nodes or paths.
        """
        result = self.start(command, **arguments).wait(progress)
        self.show(result)
        return result

    def start(self, command: str, **arguments: Any) -> Run[SceneResult]:
        """Start as `analyse` does, and return at once."""
        return _started(partial(analysis.job, command, arguments), packages.extrasFor(command, arguments))

    def update(self, result: SceneResult, *, progress: Progress = silent, **options: Any) -> SceneResult:
        """Recompute a result with the edits of its segmentation, and show the new one."""
        updated = _started(partial(correction.job, result, options), []).wait(progress)
        self.show(updated)
        return updated

    def compare(
        self, results: Sequence[SceneResult], *, progress: Progress = silent, **options: Any
    ) -> comparison.SceneComparison:
        """Compare one patient's results, oldest first. The options are those of `change`."""
        return _started(partial(comparison.job, results, options), []).wait(progress)

    def exportDicom(
        self,
        result: SceneResult,
        out: Path | str,
        *,
        sources: Sequence[Path | str] = (),
        progress: Progress = silent,
    ) -> str:
        """Write a result as DICOM, and return what to know of it. See `export.job` for `sources`."""
        return _started(partial(export.job, result, Path(out), sources), ["dicom"]).wait(progress)

    def installPackages(self, *, torch: bool = False, dicom: bool = False, nnunet: bool = False) -> None:
        """Download and install what is missing. Only training, CUDA and an nnU-Net need torch."""
        packages.install(packages.missing(*["train"] * torch, *["dicom"] * dicom, *["nnunet"] * nnunet))

    def openResult(self, folder: Path | str) -> SceneResult:
        """Load and show a result folder, which is not needed afterwards."""
        packages.require([], "Call installPackages() once, or use the panel.")
        result = openFolder(Path(folder))
        self.show(result)
        return result

    def results(self) -> list[SceneResult]:
        return SceneResult.all()

    def show(self, result: SceneResult) -> None:
        self.getParameterNode().SetNodeReferenceID(SHOWN_RESULT, result.record.GetID())
        views.present(result)


def _started(prepare: Callable[[Path], Job[Outcome]], extras: list[str]) -> Run[Outcome]:
    option = ", ".join(f"{extra}=True" for extra in extras if extra in ("dicom", "nnunet"))
    packages.require(extras, f"Call installPackages({option}) once, or use the panel.")
    return Run(prepare)
