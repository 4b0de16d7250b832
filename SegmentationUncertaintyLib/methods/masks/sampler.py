"""Several segmentations of each phase, by folds, tools or readers, as the samples of a study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from SegmentationUncertaintyLib.core.catalogue import Phase, Structure, part_label
from SegmentationUncertaintyLib.core.progress import Progress
from SegmentationUncertaintyLib.core.sampler import Given, Sampler
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.labels import LabelMap, united
from SegmentationUncertaintyLib.io.outlines import Outline, read_outlines, source_name
from SegmentationUncertaintyLib.methods.masks.matching import matched, require_distinct
from SegmentationUncertaintyLib.methods.masks.pooling import pooled
from SegmentationUncertaintyLib.methods.masks.reading import kept_structures, structures_in


class Opinion(NamedTuple):
    """A label map cannot hold an empty segment, so it `denies` the structures that it lacks."""

    label_map: LabelMap
    drawn: dict[str, Outline]
    denies: bool

    def of(self, structures: Sequence[Structure]) -> LabelMap:
        outlines = [
            united(each, [self.drawn[each.name]] if each.name in self.drawn else [])
            for each in structures
            if self.denies or each.name in self.drawn
        ]
        return replace(self.label_map, outlines=outlines)


class OpinionSampler(Sampler):
    reads_given_scans = True

    def sample_given(self, scans: Mapping[Phase, Given], progress: Progress) -> dict[Phase, Samples]:
        progress(0, "Pooling the opinions")
        opinions = {phase: list(self._read(phase, given)) for phase, given in scans.items()}
        drawn = [{name for opinion in own for name in opinion.drawn} for own in opinions.values()]
        firsts = (sources[0] for sources in self.masks.values())
        kept, notes = kept_structures(self.study.described(self.structures), drawn, firsts)
        self.flags += notes
        phases = {}
        for phase, own in opinions.items():
            grid, self.count = scans[phase].grid, len(own)
            votes, doubts = matched([opinion.of(kept) for opinion in own], grid, keep_empty=True)
            phases[phase] = pooled(sorted(votes, key=lambda vote: kept.index(vote.structure)), grid)
            self.flags += [replace(flag, phase=phase) for flag in doubts]
        return phases

    def _read(self, phase: Phase, scans: Given) -> Iterator[Opinion]:
        require_distinct(self.masks[phase])
        labels = self.options.labels
        for number, source in enumerate(self.masks[phase], 1):
            outlines, flags = read_outlines(source, scans.grid, labels)
            label_map = LabelMap(source_name(source), outlines, scans.grid, self.study, scans.images.get)
            drawn, guesses = structures_in(
                label_map, self.structures, labels, lambda: self.ours().phases[phase]
            )
            whose = part_label(f"Opinion {number}", phase)
            self.flags += [replace(flag, message=f"{whose}: {flag.message}") for flag in flags + guesses]
            yield Opinion(label_map, drawn, denies=not (label_map.is_named or guesses))
