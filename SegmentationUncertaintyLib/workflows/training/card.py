"""A model's card, in Markdown."""

from collections.abc import Sequence

from SegmentationUncertaintyLib.io.results.tables import markdown_table
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.settings import Posterior
from SegmentationUncertaintyLib.workflows.evaluation.figures import accuracy_rows
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial

CARD_FILE = "MODEL_CARD.md"


def model_card(description: ModelDescription, trials: Sequence[Trial], *, data: str, terms: str) -> str:
    network, recipe, fold = description.architecture, description.recipe, description.folds[0]
    if network.posterior == Posterior.BAYES_BY_BACKPROP:
        posterior = f"Bayes by Backprop (α = {recipe.kl_weight:g}, prior σ = {recipe.prior_sd:g})"
    else:
        posterior = f"{network.posterior.replace('-', ' ')} at a rate of {network.dropout_rate:g}"
    return f"""\
# Model card: {description.study} U-Net ensemble

## Data

{data}

## Terms

{terms}

## Method

{len(description.folds)} 2D U-Nets of widths {", ".join(map(str, network.widths))}, with {posterior}.
They read {", ".join(description.inputs)} in pixels of {network.pixel_mm:g} mm.
In its last training, each took {recipe.steps} steps of {recipe.batch_size} augmented crops from about
{len(fold.training)} patients, and had its checkpoint picked on {len(fold.validation)} others.
`model.json` has every setting and the folds.

## Measured accuracy

Means over {len(trials)} cases, each predicted only by the members that never saw its patient.
The whole ensemble has no unseen patient here to be measured on.

{markdown_table(list(accuracy_rows(trials)))}

## Limits

This is research software, not a medical device. The model has been measured only on the data above.
Other scanners, sequences, ages, diseases or ways of drawing contours may give larger errors: run `evaluate`
and `calibrate` on your own cases.
"""
