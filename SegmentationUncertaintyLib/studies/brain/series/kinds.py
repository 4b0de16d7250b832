"""What a series' header says of its weighting, and of contrast agent."""

from SegmentationUncertaintyLib.io.images.frames import Acquisition
from SegmentationUncertaintyLib.io.images.repeats import DIXON_PREFERRED
from SegmentationUncertaintyLib.io.survey.words import any_word, plain_words
from SegmentationUncertaintyLib.studies.brain.naming import (
    PROTON_DENSITY,
    Weighting,
    named_other,
    named_weighting,
    words_in,
)

# Fluid is nulled from about 1,500 ms on, fat below 350 ms, and a T1 is prepared in between.
FLUID_NULLED_MS, FAT_NULLED_MS = 1400, 350
LONG_ECHO_MS, SHORT_ECHO_MS = 60, 35
LONG_REPETITION_MS, SHORT_REPETITION_MS = 1500, 1100
LONGEST_GRADIENT_T1_ECHO_MS = 10
TIME_OF_FLIGHT_REPETITION_MS = (17, 45)
OTHER_BODY_PARTS = any_word(r"\w*spine chest abdomen pelvis heart breast liver knee prostate")
NOT_OUR_IMAGE_TYPES = {
    "diffusion": {"DIFFUSION", "ADC", "EADC", "TRACEW", "FA"},
    "perfusion": {"PERFUSION", "ASL"},
    "derived": {"SUB", "SUBTRACTION", "MIP", "MNIP", "MIN IP", "PROJECTION IMAGE", "PJN", "SCREEN SAVE"},
    "a map": {"T1 MAP", "T2 MAP", "FIELD_MAP"},
    "fat images": {"F", "FAT"},
}
REFORMATTED = any_word(r"mpr_(ax\w*|tra|cor|sag|range) reformat\w* rfmt ref recon\w*")
NO_AGENT = any_word(r"no non none nein ohne keine?s? sans sin off false n_a without nativ\w*")
# Siemens names a sequence by its family: *tfl3d1, *tir2d1, *spcir, *ep_b1000, *swi3d1r.
SEQUENCE_FAMILIES = {"ep": "diffusion or perfusion", "re_b": "diffusion", "swi": "susceptibility"}


def words_of(acquisition: Acquisition) -> str:
    # GE and Canon put the name of the whole examination in the protocol.
    return words_in(acquisition.description or acquisition.protocol)


def kind_of(acquisition: Acquisition) -> Weighting | str | None:
    """Return the weighting, or why the series is of no use, or None if the header does not tell."""
    words = words_of(acquisition)
    if other := _other_kind(acquisition, words):
        return other
    by_name = named_weighting(words)
    by_timing = _by_timing(acquisition)
    # GE reports no inversion time for some 3D FLAIRs, and anonymisers drop it.
    if by_name == Weighting.FLAIR and by_timing == Weighting.T2 and not acquisition.inversion_ms:
        return by_name
    if by_name == Weighting.FLAIR and by_timing == "another contrast":
        return by_name if "flair" in words else by_timing
    # A balanced sequence has the timing of a T1, and shows fluid as a T2 does.
    if by_timing == Weighting.T1 and "GR" in acquisition.technique and by_name not in (None, Weighting.T1):
        return None
    return by_timing or by_name or ("proton density" if PROTON_DENSITY.search(words) else None)


def may_be_angiography(acquisition: Acquisition) -> bool:
    """Time-of-flight has the timing of an old spoiled T1, and finer voxels."""
    shortest_ms, longest_ms = TIME_OF_FLIGHT_REPETITION_MS
    is_timed = shortest_ms <= (acquisition.repetition_ms or 0) <= longest_ms and not acquisition.inversion_ms
    return is_timed and not named_weighting(words_of(acquisition))


def has_agent(acquisition: Acquisition) -> bool:
    agent = plain_words(acquisition.contrast_agent)
    return bool(agent.strip("0 ")) and not NO_AGENT.search(agent)


def is_derived(acquisition: Acquisition) -> bool:
    # Siemens marks the one usable image of an MP2RAGE, and Dixon's images, as derived.
    if {"UNI"}.union(*DIXON_PREFERRED).intersection(acquisition.image_type):
        return False
    is_stated = bool(acquisition.image_type)
    return acquisition.is_derived if is_stated else bool(REFORMATTED.search(words_of(acquisition)))


def _other_kind(acquisition: Acquisition, words: str) -> str | None:
    if acquisition.is_scout:
        return "localiser"
    if acquisition.b_value:
        return "diffusion"
    for kind, terms in NOT_OUR_IMAGE_TYPES.items():
        if terms.intersection(acquisition.image_type):
            return kind
    if named := named_other(words):
        return named
    if OTHER_BODY_PARTS.search(plain_words(acquisition.body_part)):
        return "another part of the body"
    family = acquisition.sequence_name.casefold().lstrip("*")
    if known := next((kind for start, kind in SEQUENCE_FAMILIES.items() if family.startswith(start)), None):
        return known
    if "EP" in acquisition.technique:
        return "diffusion or perfusion"
    return None if acquisition.is_magnitude else "phase images"


def _by_timing(acquisition: Acquisition) -> Weighting | str | None:
    repetition_ms, echo_ms = acquisition.repetition_ms, acquisition.echo_ms
    inversion_ms, technique = max(acquisition.inversion_ms or 0, 0), acquisition.technique
    if not echo_ms:
        return None
    if echo_ms >= LONG_ECHO_MS:
        if inversion_ms:
            return Weighting.FLAIR if inversion_ms >= FLUID_NULLED_MS else "another contrast"
        return Weighting.FLAIR if "IR" in technique and (repetition_ms or 0) > 4000 else Weighting.T2
    if not repetition_ms:
        return None
    if "GR" in technique or repetition_ms < 100:
        return Weighting.T1 if echo_ms <= LONGEST_GRADIENT_T1_ECHO_MS else "susceptibility"
    if echo_ms > SHORT_ECHO_MS:
        return None
    if inversion_ms:
        return Weighting.T1 if FAT_NULLED_MS < inversion_ms < FLUID_NULLED_MS else "another contrast"
    if repetition_ms <= SHORT_REPETITION_MS or echo_ms < 5:
        return Weighting.T1
    # A prepared T1 whose inversion time is not stated has the timing of proton density.
    is_prepared = "IR" in technique or named_weighting(words_of(acquisition)) == Weighting.T1
    return Weighting.T1 if is_prepared else "proton density" if repetition_ms > LONG_REPETITION_MS else None
