"""Whether a folder's name may become a case's, which stands in every table that is shared."""

import re
import unicodedata
from difflib import SequenceMatcher

from SegmentationUncertaintyLib.io.identity import Identity

SHORTEST_IDENTIFIER = 4
# "Muller" and "MUELLER" are as alike as this, and so are a name and its misspelling.
LIKENESS = 0.8
DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)")
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_MONTH = r"(?:jan|fe[bv]|ma[ryi]|a[pv]r|ju[nli]|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}"
_DATE_OR_UID = re.compile(
    rf"\d\D*{_YEAR}|{_YEAR}\D+\d|(?<!\d)[0-3]\d[0-3]\d(?:19|20)\d\d(?!\d)|\d\d?([-. ])\d\d?\1\d\d(?!\d)"
    rf"|\d[-_. ]?{_MONTH}[-_. ]?\d\d|(?<![a-z]){_MONTH}[-_. ]?{_YEAR}|\d+(\.\d+){{5}}"
)
# Letters that Unicode does not take apart into a plain one and a mark.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "ð": "d"})


def is_harmless(name: str, identity: Identity) -> bool:
    """Say whether each word and number of `name` is known not to be one of the patient's."""
    spelt = _plain(name)
    own = re.findall(r"[^\W\d_]{2,}", _plain(identity.patient_name))
    given = re.findall(r"[^\W\d_]+", spelt)
    # A name in another script cannot be compared.
    if identity.is_named and not all(word.isascii() for word in given):
        return False
    if any(SequenceMatcher(None, mine, theirs).ratio() >= LIKENESS for mine in own for theirs in given):
        return False
    # An ID may have lost or gained its separators.
    pieces = re.findall(r"[^\W_]+", spelt)
    texts = [identity.patient_id, identity.accession, *own, *_spellings(identity)]
    return not (
        any(
            text in "".join(pieces)
            if len(text) >= SHORTEST_IDENTIFIER
            else text in ("".join(pieces), *pieces)
            for text in filter(None, (re.sub(r"[\W_]", "", _plain(text)) for text in texts))
        )
        or DATE.search(spelt)
        or _DATE_OR_UID.search(spelt)
    )


def _plain(text: str) -> str:
    """Spell "Müller", "MUELLER" and "Muller" alike."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN))
    return re.sub(r"(?<=[aou])e", "", "".join(each for each in letters if not unicodedata.combining(each)))


def _spellings(identity: Identity) -> list[str]:
    """Return the header's dates with a short year, in each order, and the long numbers in its ID."""
    dates = [(date[2:4], date[4:6], date[6:]) for date in (identity.date, identity.patient[2]) if date]
    spelt = [text for y, m, d in dates for text in (y + m + d, d + m + y, m + d + y)]
    return spelt + re.findall(r"[1-9]\d{4,}", identity.patient_id)
