"""Running a trained nnU-Net member by member, with its own preprocessing and export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from nnunetv2.inference.export_prediction import convert_predicted_logits_to_segmentation_with_correct_shape
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

from SegmentationUncertaintyLib.core.filters import upright
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.methods.nnunet.folder import Member

# An oblique grid gives a voxel's size with a rounding error, which could change the resampled shape.
SPACING_DIGITS = 6


class _Mirrored(torch.nn.Module):
    def __init__(self, network: torch.nn.Module, axes: Sequence[int]) -> None:
        super().__init__()
        self.network, self.axes = network, [2 + axis for axis in axes]

    def forward(self, patch: torch.Tensor) -> torch.Tensor:
        return self.network(patch.flip(self.axes)).flip(self.axes)


@dataclass(frozen=True, eq=False)
class Loaded:
    """nnU-Net's own `predictor`, and the weights of each fold."""

    predictor: nnUNetPredictor
    weights: dict[str, dict[str, torch.Tensor]]

    def run(self, channels: Sequence[Image]) -> "Run":
        return Run(self, channels)


class Run:
    """One scan, prepared once. `grid` is where the network's voxels lie, and `values` are its classes."""

    def __init__(self, model: Loaded, channels: Sequence[Image]) -> None:
        self._model, predictor = model, model.predictor
        plans, configuration = predictor.plans_manager, predictor.configuration_manager
        if plans.plans["image_reader_writer"].endswith("WithReorient"):
            channels = list(map(_towards_ras, channels))
        self._read_grid = channels[0].grid
        data, _, self._properties = configuration.preprocessor_class(verbose=False).run_case_npy(
            np.nan_to_num(np.array([channel.voxels for channel in channels], np.float32), False, 0, 0, 0),
            None,
            {"spacing": self._read_grid.spacing_mm.round(SPACING_DIGITS).tolist()},
            plans,
            configuration,
            predictor.dataset_json,
        )
        self._data = torch.from_numpy(np.ascontiguousarray(data))
        box = tuple(slice(*side) for side in self._properties["bbox_used_for_cropping"])
        self.grid = (
            self._read_grid.reordered(plans.transpose_forward, ()).cropped(box).resized(data.shape[1:])
        )
        labels = predictor.label_manager
        self.values = np.array([0, *labels.regions_class_order] if labels.has_regions else labels.all_labels)
        self._summed_logits, self._summed = torch.zeros(()), 0

    @property
    def mirrorings(self) -> list[tuple[int, ...]]:
        axes = self._model.predictor.allowed_mirroring_axes or ()
        return [flipped for count in range(len(axes) + 1) for flipped in combinations(axes, count)]

    def chances(self, members: Sequence[Member]) -> Iterator[np.ndarray]:
        """Yield each member's probability of each of the `values`."""
        predictor = self._model.predictor
        network, labels = predictor.network, predictor.label_manager
        for fold, flipped in members:
            network.load_state_dict(self._model.weights[fold])
            predictor.use_mirroring = flipped is None
            predictor.network = _Mirrored(network, flipped or ())
            try:
                logits = predictor.predict_sliding_window_return_logits(self._data).cpu()
            finally:
                predictor.network = network
            self._summed_logits, self._summed = self._summed_logits + logits, self._summed + 1
            chances = labels.apply_inference_nonlin(logits).numpy()
            yield _of_classes(chances) if labels.has_regions else chances

    def segmentation(self) -> Image:
        """Return the label map that nnU-Net itself makes of the members that have run."""
        predictor = self._model.predictor
        labels = convert_predicted_logits_to_segmentation_with_correct_shape(
            self._summed_logits / self._summed,
            predictor.plans_manager,
            predictor.configuration_manager,
            predictor.label_manager,
            self._properties,
            num_threads_torch=torch.get_num_threads(),
        )
        return Image(np.ascontiguousarray(labels), self._read_grid)


def _towards_ras(image: Image) -> Image:
    image = upright(image)
    return Image(image.voxels[:, ::-1, ::-1], image.grid.reordered((0, 1, 2), (1, 2)))


def _of_classes(regions: np.ndarray) -> np.ndarray:
    """A later region overwrites an earlier one, so a class has the chance that it adds to the later ones."""
    this_or_later = np.maximum.accumulate(regions[::-1])[::-1]
    return -np.diff(this_or_later, axis=0, prepend=np.float32(1), append=np.float32(0))
