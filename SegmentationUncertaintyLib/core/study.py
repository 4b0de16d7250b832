"""What a study declares. The command line, tables, the panel and every stage read it. Cheap to import."""

import importlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from SegmentationUncertaintyLib.core.catalogue import Phase, Structure, structure
from SegmentationUncertaintyLib.core.declarations import (
    Account,
    FollowUp,
    Form,
    Input,
    Lesions,
    PhaseTerms,
    Reported,
    Setting,
    SiteSpread,
    StructureTerms,
)
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.method import Method
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.progress import Progress
from SegmentationUncertaintyLib.core.quantities import INDEX_SUFFIX, VOLUME, Derived, Key, Quantity

if TYPE_CHECKING:
    import numpy as np

    from SegmentationUncertaintyLib.core.answers import Fork
    from SegmentationUncertaintyLib.core.grid import Grid
    from SegmentationUncertaintyLib.core.image import Image
    from SegmentationUncertaintyLib.core.network_input import NetworkInput
    from SegmentationUncertaintyLib.core.phantom import Phantom
    from SegmentationUncertaintyLib.core.prediction import Prediction
    from SegmentationUncertaintyLib.core.sampler import Sampler


ReferenceOn = Callable[[Phase, "Image", "Grid"], "np.ndarray"]
"""Gives the classes of one phase's reference, which was drawn on that image, on that grid."""


class Study:
    """A kind of analysis. Heavy methods are `deferred`, so that the declaration stays cheap.

    Attributes
    ----------
    summary
        What its command does, for `--help`.
    account
        What a paper's methods say of it.
    convention
        How the structures are drawn, where readers differ. Every result says so beside its numbers.
    inputs, input_sets
        The files, first the one whose grid a result takes, and which go together; by default any of them.
    judged_inputs
        Another tool's segmentations of each phase. One gets a second opinion, and several are the samples.
    methods
        The default, which is the one that measures best, comes first.
    poor_dice, poor_assd_mm
        A slice is poor below this Dice or above this surface distance.
    negligible_ml, negligible_share
        A structure is poor below that Dice, unless less is wrong than this volume, or than this share of the
        largest structure.
    review_risk
        From this chance of being poor, a structure is for review.
    error_power
        Errors are scored on the values to this power. Below 1 they are relative, and skewed.
    site_spreads, reported
        By quantity, the published differences between sites; by column, the numbers that reports give.
    sizes_vary_little
        A structure far smaller or larger than any of the calibration's makes a case unlike them.
    network, network_inputs
        The fields of `Architecture` and `Recipe` that `train` changes, and the channels that a network may
        read; by default one.
    choose_series
        A method that returns the `Selection` of inputs among an examination's series, which come in the order
        of acquisition. It is also given the user's own picks, with no series for an input from elsewhere.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    summary: ClassVar[str]
    account: ClassVar[Account] = Account()
    convention: ClassVar[str] = ""
    inputs: ClassVar[Mapping[str, Input]]
    input_sets: ClassVar[Sequence[tuple[str, ...]]] = ()
    judged_inputs: ClassVar[Mapping[str, Input]] = {}
    settings: ClassVar[Mapping[str, Setting]] = {}
    phases: ClassVar[Mapping[Phase, PhaseTerms]] = {None: PhaseTerms("")}
    structures: ClassVar[Mapping[str, StructureTerms]] = {}
    quantities: ClassVar[Sequence[Quantity]] = (VOLUME,)
    methods: ClassVar[Sequence[Method]]
    poor_dice: ClassVar[float] = 0.7
    poor_assd_mm: ClassVar[float] = 3.0
    negligible_ml: ClassVar[float] = 0.0
    negligible_share: ClassVar[float] = 0.0
    review_risk: ClassVar[float] = 0.2
    error_power: ClassVar[float] = 1.0
    site_spreads: ClassVar[Mapping[str, SiteSpread]] = {}
    reported: ClassVar[Mapping[str, Reported]] = {}
    sizes_vary_little: ClassVar[bool] = False
    previews: ClassVar[bool] = False
    lesions: ClassVar[Lesions | None] = None
    follow_up: ClassVar[FollowUp] = FollowUp()
    network: ClassVar[Mapping[str, Any]] = {}
    network_inputs: ClassVar[tuple[str, ...]] = ()
    choose_series: ClassVar[Any] = None

    def predict(
        self, inputs: Mapping[str, Any], sampler: "Sampler", progress: Progress, **settings: Any
    ) -> "Prediction":
        """Read and prepare the inputs, and have `sampler` draw their samples."""
        raise NotImplementedError

    def check(self, prediction: "Prediction") -> Iterable[Flag]:
        """Flag what is implausible in the segmentation. This runs again after every correction."""
        return ()

    def questions(self, prediction: "Prediction") -> Iterable["Fork"]:
        """Ask what a person can settle at a glance. An update asks again, to find each answer's voxels."""
        return ()

    def misreading(
        self,
        masks: Mapping[str, "np.ndarray"],
        grid: "Grid",
        scan: Callable[[str], "Image | None"],
        *,
        stated: bool,
    ) -> str | None:
        """Say why these structures cannot be what a label map means.

        `masks` are on `grid`, and none is empty. `scan` gives the image of an input, if it is at hand. A
        numbering that the user has `stated` is refused only if it is impossible, not if it is unlikely.
        """
        return None

    def training_stacks(
        self, images: Mapping[str, "Image"], channels: Sequence[str], reference_on: ReferenceOn
    ) -> Iterable[tuple["NetworkInput", "np.ndarray"]]:
        """Prepare a labelled case just as `predict` would, with the classes that a network is to learn."""
        raise InputError(f"No network can be trained for {self.name}.")

    def places(
        self, prediction: "Prediction", lesions_lps_mm: Sequence["np.ndarray"]
    ) -> Sequence[tuple[str | None, str | None]]:
        """Name the side and the lobe of each lesion, which is given by its points."""
        return [(None, None)] * len(lesions_lps_mm)

    def phantom(self) -> "Phantom":
        raise InputError(f"There is no demo of {self.name}.")

    def folder_facts(self, folder: Path) -> tuple[dict[str, str], dict[str, str]]:
        """Return the columns that a case's folder states, and patterns that turn its file names into ours."""
        return {}, {}

    @property
    def takes_exports(self) -> bool:
        return self.choose_series is not None

    def guess_input(self, name: str) -> str | None:
        """Return the input that a scan of this name most likely is."""
        return None

    def input_sets_for(self, method: Method) -> Sequence[tuple[str, ...]]:
        return self.input_sets

    def what_is_lacking(self, offered: Collection[str], given: Collection[str]) -> str:
        """Ask for what must still be chosen among the `offered` inputs, if anything."""
        if needed := [name for name in offered if any(name in names for names in self.input_sets)]:
            lacking = [self.input_label(name) for name in needed if name not in given]
            return f"Choose {' and '.join(lacking)}." if lacking else ""
        enough = [name for name in offered if self.inputs[name].suffices]
        return "" if set(enough) & set(given) else f"Choose {' or '.join(map(self.input_label, enough))}."

    def is_indexed(self, key: Key) -> bool:
        """Say whether a quantity is also given per body surface, where that is known."""
        return self.quantity(key).unit != "%"

    @property
    def labels(self) -> dict[str, tuple[int, ...]]:
        return {name: terms.values for name, terms in self.structures.items()}

    def terms(self, name: str) -> StructureTerms:
        return self.structures.get(name, StructureTerms(name))

    def described(self, names: Iterable[str], order: Sequence[str] = ()) -> list[Structure]:
        """Label and colour structures. One keeps its place in `order` though others are left out."""
        places = list(dict.fromkeys([*order, *(names := list(names))]))
        return [structure(name, places.index(name), self.terms(name).label) for name in names]

    @property
    def all_inputs(self) -> dict[str, Input]:
        return {**self.inputs, **self.judged_inputs}

    def options_for(self, options: Options, inputs: Mapping[str, Any]) -> Options:
        """Choose the method that these inputs call for, unless `options` name one."""
        pooling = next((method.name for method in self.methods if method.pools_masks), None)
        is_pooled = max(self.mask_counts(inputs).values(), default=0) > 1
        return (
            replace(options, method=pooling)
            if is_pooled and not (options.method or options.model)
            else options
        )

    def mask_counts(self, inputs: Mapping[str, Any]) -> dict[str, int]:
        """Count the segmentations of each input that is given, and that takes several."""
        return {
            name: len(given) if isinstance(given, list | tuple) else 1
            for name, given in inputs.items()
            if name in self.all_inputs and self.all_inputs[name].takes_several
        }

    def inputs_of(self, form: Form) -> list[str]:
        return [name for name, given in self.inputs.items() if given.form == form]

    def input_label(self, name: str) -> str:
        return self.all_inputs[name].label if name in self.all_inputs else name.capitalize()

    def quantity(self, key: Key) -> Quantity:
        name = key.quantity.removesuffix(INDEX_SUFFIX)
        return next(
            quantity
            for quantity in self.quantities
            if quantity.name in (key.quantity, name)
            and (not isinstance(quantity, Derived) or quantity.structure == key.structure)
        )

    def method_named(self, name: str) -> Method:
        if name not in (methods := {method.name: method for method in self.methods}):
            raise InputError(f"{self.name} has no method {name!r}. Choose {', '.join(methods)}.")
        return methods[name]

    def sampler(self, options: Options, **more: Any) -> "Sampler":
        return self.method(options).sampler_type()(self, options, **more)

    def method(self, options: Options) -> Method:
        """Return the method that `options` ask for: by default the best one or, with a model, its own."""
        if options.labels and not (self.inputs_of(Form.SEGMENTATION) or self.judged_inputs):
            raise InputError(f"{self.name} reads no label map. Leave out --labels.")
        if options.lesions and not self.lesions:
            raise InputError(f"{self.name} lists no lesions. Leave out --lesions.")
        fitting = (method for method in self.methods if method.uses_model or not options.model)
        method = self.method_named(options.method) if options.method else next(fitting, self.methods[0])
        if options.model and not method.uses_model:
            raise InputError(
                f"The method {method.name} uses no model. Choose a U-Net method, or leave the model out."
            )
        return method.for_model(Path(options.model), self.methods) if options.model else method


def mentions(name: str, pattern: str) -> bool:
    """Tell whether `pattern` matches whole words of a scan's name, whatever their case and separators."""
    return bool(re.search(rf"\b({pattern})\b", re.sub(r"[\W_]+", " ", name.lower())))


def deferred(module: str, function: str) -> Any:
    """Make a study's method of a function whose module is too slow to import before it is called."""

    def call(study: Study, *arguments: Any, **settings: Any) -> Any:
        return getattr(importlib.import_module(module), function)(*arguments, **settings)

    return call
