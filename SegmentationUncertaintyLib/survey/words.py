"""Read the name of a series as words. Cheap to import."""

import re
import unicodedata


def plain_words(text: str) -> str:
    """Spell "Séq_T1W-3D+Gd" as "seq t1w 3d +gd": no accents, and no marks but the plus of an addition."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    letters = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", letters)
    letters = unicodedata.normalize("NFC", letters).replace("*", " star ")
    return " ".join(re.sub(r"[^\w+]|_", " ", letters).replace("+", " +").split())


def any_word(words: str) -> re.Pattern[str]:
    """Match any of the patterns that spaces part, where no Latin letter adjoins. "_" is an optional space."""
    return re.compile(f"(?<![a-z])(?:{'|'.join(words.split())})(?![a-z])".replace("_", " ?"))
