"""Refit all that is fitted beside the networks, and regenerate the model cards and the validation page.

    python -m Scripts.validation --heads HEADS --nnunet WORK --cache FOLDER

The cache keeps finished cases, so a run can be stopped, or shared out between processes with --only.
A case is computed again once the library, a model, an atlas or its own files have changed.
"""

import argparse
from pathlib import Path

from Scripts.fit_masks.fits import fit_masks
from Scripts.fit_masks.one_mask import fit_one_mask
from Scripts.validation import page, shipping
from Scripts.validation.checks_page import checked_masks, write_checks
from Scripts.validation.other_anatomies import abdomens, hippocampi, masked, nodules
from Scripts.validation.pieces import fit_pieces
from Scripts.validation.runs import RUNS, product_digest, trials_of
from Scripts.validation.sources import Roots
from Scripts.validation.stacks import fit_base, fit_gaps

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds brain/ and the hearts")
parser.add_argument("--heads", type=Path, required=True, help="holds lgg/, treated/ and healthy/")
parser.add_argument("--nnunet", type=Path, required=True, help="holds what Scripts.nnunet.train made")
parser.add_argument("--cache", type=Path, required=True)
parser.add_argument("--only", nargs="+", choices=list(RUNS), help="fill the cache for these runs, and stop")
arguments = parser.parse_args()
roots = Roots(arguments.data, arguments.heads)

if not arguments.only:
    # First, because it tells which members are blind to a patient.
    shipping.write_patients(roots)
    fit_gaps(roots.data)
    fit_base(roots)
    fit_pieces(roots, arguments.cache / "prepared")
    fit_masks(roots.data, arguments.cache / product_digest() / "masks")
    fit_one_mask(roots.data, arguments.cache / product_digest() / "masks", arguments.nnunet)
cached = {name: trials_of(name, roots, arguments.cache) for name in arguments.only or RUNS}
if not arguments.only:
    trials = {name: [trial for trial, _ in own] for name, own in cached.items()}
    outcomes = {name: [each for _, found in own for each in found] for name, own in cached.items()}
    masks = {
        own.__name__: checked_masks(own.__name__, map(masked, own(roots.data)))
        for own in (nodules, hippocampi, abdomens)
    }
    write_checks(outcomes, trials, masks)
    shipping.write_calibrations(trials)
    shipping.write_cards(trials)
    page.write_page(trials, roots)
