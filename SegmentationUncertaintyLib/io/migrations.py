"""How the files of earlier releases become today's. Each function takes one format to the next."""

from typing import Any

# Format 1 did not say what a flag is about. These are all of its codes that concern the segmentation.
_ABOUT_SEGMENTATION = {
    *(
        "no_tumor",
        "scattered_tumor",
        "faint_finding",
        "missing_structure",
        "gap_in_stack",
        "phases_exchanged",
    ),
    *("implausible_size", "few_slices", "stack_cut_short", "open_myocardium", "empty_segment"),
    *("outline_off_edge", "segment_left_out", "poor_segmentation_risk", "doubtful_slice", "edited"),
    "ef_straddles_cutoff",
}


def _conditions_from_1(conditions: dict[str, Any]) -> None:
    """The weights of a mask's outline were fixed, and so were no setting."""
    if (conditions["study"], conditions["method"]) == ("mask", "crf"):
        weights = {"depth": 1.0, "likeness": 7.0, "half_contrast": 3.0, "certain_log_odds": 20.0}
        conditions["settings"]["outline"] = weights


def _result_from_1(result: dict[str, Any]) -> None:
    provenance = result["provenance"]
    provenance |= {"image_quality": provenance.pop("traits"), "seed": provenance["details"].pop("seed", 0)}
    _conditions_from_1(provenance["conditions"])
    # Its risk had been raised by the worst flag, as the priority now is.
    qc = result["qc"]
    qc["priority"] = qc["risk"]
    for flag in qc["flags"]:
        flag["subject"] = "segmentation" if flag["code"] in _ABOUT_SEGMENTATION else "scan"


def _comparison_from_1(comparison: dict[str, Any]) -> None:
    provenance = comparison["provenance"]
    provenance["cutoffs"] = {"ef_cutoffs_percent": provenance.pop("ef_cutoffs_percent")}


def _calibration_from_1(calibration: dict[str, Any]) -> None:
    calibration["quality_limits"] = calibration.pop("trait_limits")
    _conditions_from_1(calibration["conditions"])


def _result_from_2(result: dict[str, Any]) -> None:
    """Only its flags' codes told where a scan ends, and that the contours were another tool's."""
    if result.get("curve"):
        result["curve"]["band"] = "sample range"
    flags = result["qc"]["flags"]
    for flag in flags:
        flag["at_edge"] = flag["code"] in ("brain_cut_short", "runs_out_of_image")
    result["provenance"]["is_given"] = any(flag["code"] == "second_opinion" for flag in flags)


RESULT_MIGRATIONS = (_result_from_1, _result_from_2)
COMPARISON_MIGRATIONS = (_comparison_from_1,)
CALIBRATION_MIGRATIONS = (_calibration_from_1,)
