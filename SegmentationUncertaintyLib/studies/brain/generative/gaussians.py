"""Classes of voxels with Gaussian intensities: the two halves of an EM step."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Means of shape (classes, sequences), and covariances of shape (classes, sequences, sequences)."""

    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def fit(cls, intensities: np.ndarray, weights: np.ndarray, *, least_variance: float) -> "Gaussians":
        """Fit to `intensities` (sequences, voxels), given each class's `weights` (classes, voxels)."""
        shares = weights / (weights.sum(axis=1, keepdims=True) + 1e-6)
        means = shares @ intensities.T
        deviations = intensities - means[:, :, None]
        covariances = (deviations * shares[:, None]) @ deviations.mT
        return cls(means, covariances + least_variance * np.eye(len(intensities), dtype=np.float32))

    def densities(self, intensities: np.ndarray) -> np.ndarray:
        """Return each class's density at each voxel, up to a common factor, and never quite 0."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariances))
        distances = np.square(whitening @ (intensities - self.means[:, :, None])).sum(axis=1)
        return np.linalg.det(whitening)[:, None] * np.exp(-0.5 * np.minimum(distances, 100))
