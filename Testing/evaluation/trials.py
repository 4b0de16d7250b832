"""Made-up patients whose error grows with the disagreement of their samples."""

import numpy as np

from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.workflows.evaluation.trial import compare
from Testing.builders import ball, sampled_balls


def ball_trials(count, seed=0):
    rng = np.random.default_rng(seed)
    trials = []
    for number in range(count):
        radius_mm, doubt_mm = rng.uniform(9, 13), np.exp(rng.uniform(-2, 0))
        prediction = sampled_balls(
            radius_mm + doubt_mm * np.array([-1, 0, 1]), image_quality={"FLAIR/noise": 1.0}
        )
        reference = ball(radius_mm + 2.5 * doubt_mm * rng.normal())
        trials.append(compare(Case(f"p{seed}-{number}"), prediction, {("whole_tumor", None): reference}))
    return trials
