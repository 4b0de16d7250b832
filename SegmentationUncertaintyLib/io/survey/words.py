"""Read the name of a series as words. Cheap to import."""

import re
import unicodedata

# Words for how a series was taken, which say nothing of the patient or of contrast agent.
PROTOCOL = (
    r"ax(ial)?|tra(ns)?|sag(ittal)?|cor(onal)?|[23]d|[ft]?se|[ft]fe|gre|f?spgr|ir|fs|spir|fat|sat|iso|mpr|"
    r"mprage|bravo|tirm|space|cube|vista|blade|propeller|dark|fluid|wip|sense"
)


def plain_words(text: str) -> str:
    """Spell "Séq_T1W-3D+Gd" as "seq t1w 3d +gd": no accents, and no marks but the plus of an addition."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    letters = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", letters)
    letters = unicodedata.normalize("NFC", letters).replace("*", " star ")
    return " ".join(re.sub(r"[^\w+]|_", " ", letters).replace("+", " +").split())


def any_word(words: str) -> re.Pattern[str]:
    """Match any of the patterns that spaces part, where no Latin letter adjoins. "_" is an optional space."""
    return re.compile(f"(?<![a-z])(?:{'|'.join(words.split())})(?![a-z])".replace("_", " ?"))
