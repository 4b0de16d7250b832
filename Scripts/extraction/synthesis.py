"""New heads from old: other poses, contrasts, tumours, operations, slices and fields of view."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from Scripts.extraction.heads import SHAPE, SPACING_MM, Head
from SegmentationUncertaintyLib.studies.brain.prepare.window import (
    WINDOW_SHAPE,
    WINDOW_SPACING_MM,
    network_input,
)

# What fluid, grey and white matter measure in a T1, and the ranges that they take in other contrasts.
T1_LEVELS = (0.0, 0.2, 0.62, 1.0, 2.0)
CONTRASTS = {
    "t1": ((0.1, 0.5), (0.6, 0.9), (0.9, 1.0)),
    "flair": ((0.05, 0.4), (1.0, 1.3), (0.7, 1.0)),
    "t2": ((1.8, 3.2), (1.0, 1.4), (0.6, 0.9)),
    "any": ((0.0, 2.0), (0.5, 1.4), (0.5, 1.4)),
}
CONTRAST_SHARES = (0.3, 0.15, 0.42, 0.13)
EYE_MM = (-26.0, -66.0, 32.0)
_AXES_MM = [(torch.arange(size) - (size - 1) / 2) * WINDOW_SPACING_MM for size in WINDOW_SHAPE]
_POINTS_MM = torch.stack(torch.meshgrid(*_AXES_MM, indexing="ij"), -1)


@dataclass(frozen=True)
class Posed:
    """A head in the network's window. `orbits` is 1 around the eyes."""

    head: Head
    voxels: Tensor
    covered: Tensor
    depth_mm: Tensor
    orbits: Tensor


@dataclass(frozen=True)
class Example:
    """`weight` says how much each voxel's depth counts, and `surgery` marks the bone flap."""

    image: Tensor
    depth_mm: Tensor
    weight: Tensor
    surgery: Tensor


class Synthesiser:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.between = self.random.uniform
        # Drawing a field takes longer than all that is done with it.
        self.fields = {cells: [self._new_field(cells) for _ in range(24)] for cells in (3, 8, 24, 80)}

    def posed(self, head: Head) -> Posed:
        turn = Rotation.from_euler("xyz", self.random.normal(0, (8, 6, 13)), degrees=True).as_matrix()
        zoom = np.exp(self.random.normal(-0.01, 0.05) + self.random.normal(0, (0.08, 0.04, 0.04)))
        shift_mm = self.random.normal(0, (11, 7, 5))
        source_mm = _POINTS_MM @ torch.tensor(turn / zoom).float() + torch.tensor(shift_mm).float()
        source_mm += 2.5 * torch.stack([self._field(3) for _ in range(3)], -1)
        grid = (source_mm / (torch.tensor(SHAPE) * SPACING_MM / 2)).flip(-1)
        volumes = torch.stack([head.voxels.clamp(min=0), head.voxels >= 0, head.depth_mm + 40]).float()
        voxels, covered, depth_mm = functional.grid_sample(volumes[None], grid[None], align_corners=False)[0]
        source_mm[..., 2].abs_()
        orbits = ((24 - (source_mm - torch.tensor(EYE_MM)).norm(dim=-1)) / 5).clamp(0, 1)
        depth_mm = (depth_mm - 40) * float(zoom.mean())
        return Posed(head, voxels / covered.clamp(min=0.5), covered > 0.5, depth_mm, orbits)

    def example(self, posed: Posed) -> Example:
        head, voxels, depth_mm = posed.head, posed.voxels.clone(), posed.depth_mm.clone()
        weight, surgery = torch.ones(WINDOW_SHAPE), torch.zeros(WINDOW_SHAPE)
        fluid = self.between(0.1, 0.4)
        if head.sequence == "t1" and self._chance(0.85 if head.healthy else 0.45):
            voxels, fluid = self._recoloured(posed)
        if head.sequence != "other":
            operated = self._chance(0.3)
            if operated or self._chance(0.65 if head.healthy else 0.35):
                self._add_disease(voxels, depth_mm, weight, surgery, fluid, operated=operated)
        if self._chance(0.02):
            voxels *= depth_mm > -self.between(0, 4)
        voxels = voxels.clamp(min=1e-3) ** self.between(0.75, 1.3)
        voxels *= (self.between(0, 0.25) * self._field(3)).exp()
        if self._chance(0.6 if head.healthy else 0.15):
            voxels = self._thickened(voxels)
        voxels = (voxels + 0.09 * self.between() ** 2 * self._field(80)).abs()

        covered = self._field_of_view(posed)
        if self._chance(0.015):
            voxels = (self.between(0, 3) + self._field(int(self.random.choice([8, 24, 80])))).abs()
            depth_mm, surgery = torch.full_like(depth_mm, -30), 0 * surgery
        # The network also guesses how the brain goes on beyond the scan, where the whole head is known.
        weight *= torch.where(covered, 1.0, 0.3 if head.healthy else 0.3 * (posed.covered | (depth_mm < -8)))
        image = torch.from_numpy(network_input(voxels.numpy(), covered.numpy()))
        parts = (image, depth_mm, weight, surgery * covered)
        return Example(*((part.flip(2) for part in parts) if self._chance(0.5) else parts))

    def _recoloured(self, posed: Posed) -> tuple[Tensor, float]:
        """Turn a T1 into another contrast, and return it with the level of its fluid."""
        t1, depth_mm = posed.voxels, posed.depth_mm
        name = self.random.choice(list(CONTRASTS), p=CONTRAST_SHARES)
        fluid, grey, white = (self.between(*span) for span in CONTRASTS[name])
        brain = _mapped(t1, T1_LEVELS, (fluid, fluid, grey, white, white))
        muscle, fat = self.between(0.25, 1.1), self.between(0.4, 2.8)
        rest = _mapped(
            t1, (0, 0.15, 0.55, 1.1, 2), (0, muscle * self.between(0.1, 0.4), muscle, fat, 1.4 * fat)
        )
        rest = rest.lerp(
            torch.tensor(fluid), posed.orbits * _mapped(t1, (0.08, 0.16, 0.33, 0.5), (0, 1, 1, 0))
        )
        marrow = _band(depth_mm, -self.between(5, 8), 2.5) * (0.7 + 0.5 * self._field(8)).clamp(min=0)
        rest += self.between(0, 1) ** 2 * fat * marrow * (t1 < 0.6)
        # Fluid and bone are equally dark in a T1, so the fluid around the brain is given a random depth.
        fluid_mm = self.between(0, 2.5) + 0.8 * self._field(8)
        voxels = rest.lerp(brain, ((depth_mm + fluid_mm * (t1 < 0.5)) / 2 + 0.5).clamp(0, 1))
        if name != "t2" and self._chance(0.5):
            dura = _band(depth_mm, -self.between(2, 3.5), 2) * (self._field(8) + self.between(-1, 1))
            vessels = (self._field(24) - 1) * (t1 < 0.5) * (depth_mm > -5)
            voxels += self.between(0.2, 1) * dura.clamp(min=0) + self.between(0, 1.5) * vessels.clamp(0, 1)
        return voxels, fluid

    def _add_disease(
        self,
        voxels: Tensor,
        depth_mm: Tensor,
        weight: Tensor,
        surgery: Tensor,
        fluid: float,
        *,
        operated: bool,
    ) -> None:
        """Paint a tumour that mostly touches the surface, or a cavity under a bone flap, in place."""
        sites = (depth_mm - (1 if operated else self.between(2, 16))).abs() < 1
        if operated:
            sites &= _POINTS_MM[..., 0] > _POINTS_MM[..., 0][depth_mm > 0].mean() - 15
        indices = sites.nonzero()
        site = indices[self.random.integers(len(indices))].tolist()
        box = tuple(slice(max(index - 22, 0), index + 23) for index in site)
        image, depth = voxels[box], depth_mm[box]
        offsets_mm = _POINTS_MM[box] - _POINTS_MM[tuple(site)]
        distance_mm = (offsets_mm * torch.tensor(self.between(0.8, 1.25, 3)).float()).norm(dim=-1)
        if operated:
            flap_mm = self.between(18, 38) - distance_mm + 2 * self._field(8)[box]
            self._add_craniotomy(image, depth, flap_mm, box)
            surgery[box] = (flap_mm > -3) & (depth < 5) & (depth > -14)
            if self._chance(0.15):
                return

        radius_mm = self.between(8, 32)
        inside_mm = radius_mm - distance_mm + radius_mm / 7 * (self._field(8) + self._field(24) / 2)[box]
        hollow = self._chance(0.7 if operated else 0.2)
        bulge_mm = 0 if hollow else self.between(0, 3)
        image *= 1 + self.between(-0.35, 0.7) * _step(inside_mm + self.between(0, 15), 6) * _step(depth - 2)
        inside_mm = inside_mm.minimum(depth + bulge_mm)
        core = fluid if hollow else self.between(0.45, 2.4)
        lesion = core * (1 + self.between(0, 0.25) * self._field(24)[box])
        if self._chance(0.5):
            lesion = lesion.lerp(torch.tensor(self.between(1.2, 2.4)), _step(self.between(1, 5) - inside_mm))
        image.lerp_(lesion, _step(inside_mm))
        depth.copy_(depth.maximum(inside_mm))
        weight[box] += 2 * (inside_mm > -4)

    def _add_craniotomy(
        self, image: Tensor, depth_mm: Tensor, flap_mm: Tensor, box: tuple[slice, ...]
    ) -> None:
        bone, under_flap = _band(depth_mm, -6, 7), _step(flap_mm, 5)
        image *= 1 - self.between(0, 0.7) * bone * under_flap
        dura = _band(depth_mm, -self.between(2, 3.5), self.between(2, 3)) * under_flap
        image.lerp_(torch.tensor(self.between(0.6, 2.2)), dura * self.between(0.2, 1))
        cut = _band(flap_mm, 0, self.between(2, 5)) * (1.3 + self._field(24)[box]).clamp(0, 2)
        image.lerp_(torch.tensor(self.between(0.7, 2)), (1.5 * cut * bone).clamp(0, 1))
        metal = (
            _band(flap_mm, 0, 8) * _band(depth_mm, -11, 6) * (self._field(24)[box] + self.between(-0.5, 1))
        )
        image *= 1 - (2.5 * metal).clamp(0, 0.95)

    def _thickened(self, voxels: Tensor) -> Tensor:
        axis = int(self.random.choice(3, p=(0.7, 0.15, 0.15)))
        positions = torch.arange(WINDOW_SHAPE[axis]).float()
        step = self.between(3, 8) / WINDOW_SPACING_MM
        offsets = positions[:, None] - torch.arange(-self.between(0, step), len(positions) + step, step)
        profile = (0.45 * step + 0.5 - offsets.abs()).clamp(1e-6, 1)
        blur = (1 - offsets.abs() / step).clamp(min=0) @ (profile / profile.sum(0)).T
        return (voxels.movedim(axis, -1) @ blur.T).movedim(-1, axis).contiguous()

    def _field_of_view(self, posed: Posed) -> Tensor:
        covered = posed.covered.clone() if self._chance(0.6) else posed.covered | (posed.depth_mm < -16)
        if posed.head.sequence == "other":
            return covered
        if self._chance(0.15):
            covered &= (posed.voxels > 0.08) | (posed.depth_mm > -14)
        for axis, chance in enumerate((0.45, 0.05, 0.07)):
            tilt = torch.tensor(self.random.normal(np.eye(3)[axis], 0.1 * self._chance(0.4))).float()
            for side in (-1, 1):
                if self._chance(chance):
                    along_mm = _POINTS_MM @ (side * tilt)
                    lost_mm = self.between(-15, 20) if self._chance(0.85) else self.between(20, 50)
                    covered &= (
                        along_mm < along_mm[::2, ::2, ::2][posed.depth_mm[::2, ::2, ::2] > 0].max() - lost_mm
                    )
        return covered

    def _chance(self, share: float) -> bool:
        return self.between() < share

    def _field(self, cells: int) -> Tensor:
        """Return smooth noise of unit spread, with about `cells` independent values along each axis."""
        field = self.fields[cells][self.random.integers(len(self.fields[cells]))]
        starts = self.random.integers(16, size=3).tolist()
        return field[
            tuple(slice(start, start + size) for start, size in zip(starts, WINDOW_SHAPE, strict=True))
        ]

    def _new_field(self, cells: int) -> Tensor:
        knots = torch.from_numpy(self.random.standard_normal((1, 1, *[cells + 1] * 3), np.float32))
        field = functional.interpolate(knots, [size + 16 for size in WINDOW_SHAPE], mode="trilinear")[0, 0]
        return (field - field.mean()) / field.std()


def _mapped(voxels: Tensor, levels: tuple[float, ...], values: tuple[float, ...]) -> Tensor:
    table = torch.from_numpy(np.interp(np.arange(256) / 128, levels, values)).float()
    return table.take((voxels * 128).clamp(0, 255).long())


def _step(distance_mm: Tensor, width_mm: float = WINDOW_SPACING_MM) -> Tensor:
    return (distance_mm / width_mm + 0.5).clamp(0, 1)


def _band(distance_mm: Tensor, middle_mm: float, reach_mm: float) -> Tensor:
    return (1 - ((distance_mm - middle_mm) / reach_mm) ** 2).clamp(min=0)
