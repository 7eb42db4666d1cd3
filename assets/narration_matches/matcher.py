"""Finds the words of a sentence that name a detector's classes."""

from collections.abc import Sequence
from typing import NamedTuple

from showtell.assets.narration_matches import word_lists as lists
from showtell.assets.narration_matches.dictionary import Word, look_up
from showtell.assets.narration_matches.tagger import Token, after, before, tag
from showtell.assets.narration_matches.vocabulary import Vocabulary

# Pairs of words in which a class's name does not mean that class.
_IDIOMS = {
    *(("on", "top"), ("by", "hand"), ("on", "hand"), ("other", "hand"), ("dutch", "oven")),
    *(("bear", "with"), ("bear", "in"), ("table", "spoon"), ("table", "spoons"), ("table", "salt")),
}
_METHODS = {"pan": ("fry", "sear", "roast", "grill"), "oven": ("bake", "roast", "fry", "dry")}


class Mention(NamedTuple):
    label: str
    first: int  # indexes into the sentence's words, both inclusive
    last: int


class Matcher:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._labels: dict[tuple[str, ...], str] = {}
        names = [
            (label, [look_up(word) for word in name.replace("-", " ").split()])
            for label, spoken in vocabulary.items()
            for name in spoken
            if name.strip(" -")
        ]
        for label, words in names:
            self._labels.setdefault(tuple(word.text for word in words), label)
        # Looser spellings come second, so that they never displace a name as it is written.
        for label, words in names:
            *modifiers, head = (word.text for word in words)
            if head not in words[-1].nouns:  # "skis" is also "ski", but "glasses" is a word of its own
                for singular in words[-1].nouns:
                    self._labels.setdefault((*modifiers, singular), label)
            self._labels.setdefault(("".join((*modifiers, head)),), label)  # "hotdog"
        self._heads = {name[-1] for name in self._labels}
        self._longest = max(map(len, self._labels), default=0)

    def find(self, words: Sequence[str]) -> list[Mention]:
        """The mentions in one sentence, in order and without overlap. Words are as written."""
        entries = [look_up(word) for word in words]
        mentions = []
        last = len(words) - 1
        # From the right, since the last word of a compound says what the thing is.
        while last >= 0:
            mention = self._longest_ending_at(entries, last)
            if mention and _means_object(tag(words), mention):
                mentions.append(mention)
            last = (mention.first if mention else last) - 1
        return mentions[::-1]

    def _longest_ending_at(self, words: Sequence[Word], last: int) -> Mention | None:
        *joined, head = words[last].text.split("-")
        forms = [form for form in (head, *look_up(head).nouns) if form in self._heads]
        if not forms:
            return None
        for first in range(max(0, last + 1 - self._longest), last + 1):
            if any(word.ends_phrase for word in words[first:last]):
                continue
            modifiers = [part for word in words[first:last] for part in word.text.split("-")]
            for form in forms:
                if label := self._labels.get((*modifiers, *joined, form)):
                    return Mention(label, first, last)
        return None


def _means_object(tokens: Sequence[Token], mention: Mention) -> bool:
    head = tokens[mention.last]
    previous, following = before(tokens, mention.first), after(tokens, mention.last)
    if following.lemma in lists.PRODUCTS:
        return False
    if mention.first < mention.last:
        return True
    # The dictionary has some nouns as adjectives only; that the detector has the class is evidence enough.
    is_unlisted_noun = head.kind == "adjective" and not head.word.nouns and following.kind != "noun"
    if not (head.kind == "noun" or (is_unlisted_noun and previous.word.text in lists.DETERMINERS)):
        return False
    if (previous.word.text, head.word.text) in _IDIOMS or (head.word.text, following.word.text) in _IDIOMS:
        return False
    return not (_is_measure(tokens, mention.last) or _is_method(previous, head, following))


def _is_method(previous: Token, head: Token, following: Token) -> bool:
    """As in "pan fry the fish" and "the oven baked rice", but not, unpunctuated, "in a pan fry the fish"."""
    if following.word.verb not in _METHODS.get(head.word.text, ()):
        return False
    ends_noun_phrase = previous.word.text in (*lists.DETERMINERS, "in") or previous.kind in (
        "adjective",
        "noun",
    )
    return following.word.is_participle or not ends_noun_phrase


def _is_measure(tokens: Sequence[Token], index: int) -> bool:
    noun = tokens[index].lemma
    if noun not in lists.UNITS and noun != "spoon":
        return False
    start = index
    while before(tokens, start).kind == "adjective":  # "two heaped cups"
        start -= 1
    previous, following = before(tokens, start), after(tokens, index)
    is_definite = previous.word.text in ("the", "this", "that", "my", "your")
    if following.word.text == "of":
        is_drink = after(tokens, index + 1).lemma in ("tea", "coffee") and noun == "cup"
        return not (is_drink or is_definite)
    substance = after(tokens, index + 1) if following.kind == "adjective" else following
    if substance.kind == "noun" and not is_definite:  # "1 cup brown sugar"
        return True
    next_three = [token.word.text for token in tokens[index + 1 : index + 4]]
    if next_three[1:] in (["a", "half"], ["a", "quarter"]):  # "a cup and a half"
        return True
    if noun == "spoon" or following.word.text in ("on", "are"):  # "two cups on the table"
        return False
    opener = before(tokens, start - 1)
    is_part = previous.word.text == "a" and (opener.kind == "number" or opener.word.text in ("about", "of"))
    return noun != "cup" or previous.kind == "number" or is_part
