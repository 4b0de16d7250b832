"""The choices that shape the CRF and its noise. Cheap to import: the command line lists them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CrfSettings:
    """The CRF's parameters. Energies are log-odds per voxel, and keep their meaning at any voxel size.

    Attributes
    ----------
    temperature
        Divides the log-odds of the evidence.
    certainty
        Evidence this close to 0 or 1 is beyond doubt: no edge or noise overturns it. Sampling takes time in
        proportion to the other voxels.
    edge_weight_mm
        The cost of a boundary through even tissue. It matches that of overruling one unit of log-odds in a
        sheet this thick.
    contrast_per_mm
        The root-mean-square gradient of the guides at which a boundary costs half as much.
    field_noise
        For the correlated perturbation, smooth Gaussian fields: pairs of the smoothing kernel's standard
        deviation in mm, and the field's own in log-odds.
    structure_noise
        For the correlated perturbation, the standard deviation of one draw shared by a whole structure.
    """

    temperature: float = 1.0
    certainty: float = 1e-4
    edge_weight_mm: float = 1.0
    contrast_per_mm: float = 0.5
    field_noise: tuple[tuple[float, float], ...] = ((3.0, 1.0), (10.0, 1.0))
    structure_noise: float = 1.0
