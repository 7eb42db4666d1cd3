"""What one written word can be, whatever its sentence."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import lemminflect

from showtell.assets.narration_matches.word_lists import UNLISTED_NOUNS, USUALLY_VERBS


class Word(NamedTuple):
    text: str  # lower case, without punctuation, accents or a possessive 's
    nouns: tuple[str, ...]  # its lemmas as a noun, the likeliest first
    verb: str | None  # its lemma as a verb
    is_adjective: bool
    is_adverb: bool
    ends_phrase: bool  # a comma, a full stop or the like follows

    @property
    def is_participle(self) -> bool:
        return self.verb not in (None, self.text) and not self.text.endswith("s")


_CONTRACTED = re.compile(r"(let|it|that|he|she|there|here|what|who|where|how)'s")


@lru_cache(maxsize=200_000)
def look_up(written: str) -> Word:
    text = _plain(written)
    ends_phrase = re.search(r"([,.;:!?…—–/)]|--)\W*$", written) is not None
    lemmas = lemminflect.getAllLemmas(text) or _guess(text)
    verbs = (text,) if text in USUALLY_VERBS else lemmas.get("VERB", ())  # the dictionary lacks "saute"
    nouns = lemmas.get("NOUN") or _unlisted_noun(text)
    # The dictionary's order is alphabetical, and would make a "colon" of "cola" and a "leave" of "leaves".
    nouns = sorted(nouns, key=lambda noun: noun in verbs if text.endswith("ves") else _is_far(noun, text))
    return Word(text, tuple(nouns), next(iter(verbs), None), "ADJ" in lemmas, "ADV" in lemmas, ends_phrase)


def _unlisted_noun(text: str) -> tuple[str, ...]:
    """The dictionary knows "pan" only as a verb, and has no plural for "oil"."""
    singular = text.removesuffix("s")
    is_noun = singular in UNLISTED_NOUNS or singular in lemminflect.getAllLemmas(singular).get("NOUN", ())
    return (singular,) if is_noun else ()


def _is_far(noun: str, text: str) -> bool:
    return not text.endswith("s") and noun != text


def _plain(written: str) -> str:
    letters = unicodedata.normalize("NFKD", written.lower().replace("’", "'"))
    text = re.sub(r"^\W+|\W+$", "", re.sub("[\u0300-\u036f]", "", letters))
    return text if _CONTRACTED.fullmatch(text) else text.removesuffix("'s")


def _guess(text: str) -> dict[str, tuple[str, ...]]:
    """Words outside the dictionary are mostly names of foods and tools."""
    if len(text) < 2 or not text.replace("-", "").isalpha():
        return {}
    if text.endswith(("ed", "ing")) and not text.endswith("eed"):
        return lemminflect.getAllLemmasOOV(text, "VERB")
    if text.endswith("ly"):
        return {"ADV": (text,)}
    if text.endswith("s") and not text.endswith(("ss", "us")):
        return {"NOUN": (*lemminflect.getAllLemmasOOV(text, "NOUN").get("NOUN", ()), text[:-1])}
    return {"NOUN": (text,)}
