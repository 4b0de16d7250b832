"""Which sequence a scan is, going by its name in any vendor's habit. Cheap to import."""

import re
from enum import StrEnum

from SegmentationUncertaintyLib.io.survey.words import PROTOCOL, any_word, plain_words


class Weighting(StrEnum):
    T1 = "T1"
    T2 = "T2"
    FLAIR = "FLAIR"


OTHER_KINDS = {
    "localiser": any_word(
        r"loc loca lokali\w+ aahead\w* smart_brain cal calib\w* asset_cal ref_scan sense_ref "
        r"shim\w* топограм\w*"
    ),
    "diffusion": any_word(
        r"[a-z]?dwi [a-z]?dti dki diff\w* difus\w* [ed]?adc trace\w* (col)?fa(?!_\d) tensor resolve "
        r"b_(0|[589]00|[123][05]00) "
        r"弥散 扩散 拡散 дви"
    ),
    "perfusion": any_word(r"perf\w* pwi dsc dce p?c?asl r?(el)?cb[vf] mtt ttp tmax ktrans dyn\w* 灌注"),
    "functional": any_word(r"bold fmri resting\w* ep2d\w*"),
    "susceptibility": any_word(
        r"[a-z]?swi\w* e?swan fsbb ven_bold t2_w?_(star|s|etoile|ffe|gre|ge|fe|fl2d) hemo\w* "
        r"haem\w* merge medic qsm mpgr"
    ),
    "angiography": any_word(r"\w*tof s?3di mra mrv angio\w* pca twist tricks inhance venogra\w+ arm"),
    "a map": any_word(r"\w*map(ping|s)? b1 inv_?[12] spectro\w* mrs svs csi"),
    "derived": any_word(
        r"[a-z]?sub subs?tr\w* soustr\w* sottr\w* resta m_ip minip mnip screen_(save|shot) "
        r"seg\w* mask label\w* "
        r"fus\w+ colou?r rgb 减影"
    ),
    "another contrast": any_word(r"ciss fiesta\w* b_ffe trufi\w* ssfp stir dir psir fgatir"),
    "not the whole brain": any_word(
        r"\w*spine [hbl]ws rachis columna cervi\w+ neck hals orbit\w* pituit\w+ hypophys\w+ "
        r"hipofis\w+ sella\w* iacs? iams?"
    ),
}
SPOILT = any_word(
    r"motion moved? movement bewegt? verwackelt bouge movi\w+ mosso art[ei]fa[ck]t\w* bad abort\w*"
)

_VENDORS_PREFIX = r"(?:[esd]|3d|2d|ax|sag|cor|tra|f?se|tse)?"
_SUFFIX = r"(?:wi?|ви|ax\w*|sag|cor|tra|f?se|tse|fs|c|ce|gd|gad\w*|km|n|pre|post)?"
T1 = any_word(
    rf"{_VENDORS_PREFIX}[tт]1{_SUFFIX} t1_?flair t1mpr\w* mp_2?rage\w* memprage bravo "
    r"\w*spgr tfe tfl vibe lava thrive"
)
T2 = any_word(rf"{_VENDORS_PREFIX}[tт]2{_SUFFIX}")
FLAIR = any_word(r"\w*flair\w* dark_fluid da_fl tirm t2f long_tr fluid_att\w* 水抑制 压水 флаир")
PROTON_DENSITY = any_word(r"pdw? dp proton\w*")

_AGENT = (
    r"(?:c|ce|cm|km|gd|gad\w*|contr?ast\w*|kontrast\w*|mdc|cte|civ|inj\w*|dotarem|clariscan|magnevist|"
    r"multihance|prohance|omniscan)"
)
WITHOUT_CONTRAST = any_word(
    rf"pre_{_AGENT}? (?:t1w?)pre prae vor_km nativ\w* nat plain t1n unenhanced non_enh\w* simple "
    rf"(?:no|non|wo|w_o|without|sans|avant|ohne|o|sin|sem|senza|s|zonder|bez|utan|uden)_{_AGENT} wo$ w_o$ "
    r"kontrasts[iı]z 平扫 単純 造影前 без_\w+ до_\w+"
)
WITH_CONTRAST = any_word(
    rf"(?:post|pos|apres|avec|mit|nach|con|com|dopo|met|with|w|p|\+)_{_AGENT} post pos t1w?(?:post|{_AGENT}) "
    r"\+_[gk] 增强 造影 조영 с_контраст\w* ку"
)
_BARE_AGENT = any_word(rf"{_AGENT} enh\w* контраст\w*")
_TECHNICAL = re.compile(rf"{T1.pattern}|{PROTOCOL}|{_SUFFIX}|.*\d.*")
_MINUS_AGENT = re.compile(r"(?<![^\s_])-(c|km|gd)(?![a-z])|(?<![a-z])c-(?![a-z0-9])", re.IGNORECASE)
_NOT_ABOUT_AGENT = any_word(r"(pre|post|pos)_(op\w*|surg\w*|fossa|rt|treat\w*|scan) \d\d_cm")


def words_in(name: str) -> str:
    return _NOT_ABOUT_AGENT.sub("", plain_words(_MINUS_AGENT.sub(" without c ", name)))


def named_other(words: str) -> str | None:
    """Return the kind of scan, other than our sequences, that the words name."""
    return next((kind for kind, pattern in OTHER_KINDS.items() if pattern.search(words)), None)


def named_weighting(words: str) -> Weighting | None:
    is_t1, is_t2 = T1.search(words), T2.search(words)
    # A "T1 FLAIR" is a T1.
    if FLAIR.search(words) and (is_t2 or not is_t1):
        return Weighting.FLAIR
    return None if bool(is_t1) == bool(is_t2) else Weighting.T1 if is_t1 else Weighting.T2


def named_contrast(words: str) -> bool | None:
    """Return None unless the name is understood: an unknown word beside the agent may mean "before"."""
    if WITHOUT_CONTRAST.search(words):
        return None if WITH_CONTRAST.search(WITHOUT_CONTRAST.sub("", words)) else False
    return bool(WITH_CONTRAST.search(words) or any(map(_are_technical, _beside_agent(words)))) or None


def mentions_agent(words: str) -> bool:
    return bool(WITH_CONTRAST.search(words) or _BARE_AGENT.search(words))


def _beside_agent(words: str) -> list[list[str]]:
    """Return the word before and the word after each mention of the agent."""
    return [
        [*(words[: found.start()].split()[-1:] or [""]), *words[found.end() :].split()[:1]]
        for found in _BARE_AGENT.finditer(words)
    ]


def _are_technical(words: list[str]) -> bool:
    return all(map(_TECHNICAL.fullmatch, words))


def guess_input(name: str) -> str | None:
    # In BIDS, "sub-" begins the subject, and is no subtraction.
    words = words_in(re.sub(r"^sub-[^\W_]+_", "", name))
    if named_other(words) or not (weighting := named_weighting(words)):
        return None
    if weighting != Weighting.T1 or (named := named_contrast(words)) is False or not mentions_agent(words):
        return weighting.lower()
    # What follows the agent in a file's name is mostly what was done to the file.
    return "t1c" if named or any(_are_technical(beside[:1]) for beside in _beside_agent(words)) else None
