"""Parts of speech from a word's neighbours, by rules that need neither capitals nor punctuation."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from showtell.assets.narration_matches import word_lists as lists
from showtell.assets.narration_matches.dictionary import Word, look_up

Kind = Literal["noun", "verb", "adjective", "adverb"]


class Token(NamedTuple):
    word: Word
    kind: Kind | Literal["number", "function"]

    @property
    def lemma(self) -> str:
        """A participle that names a state keeps its form, since "sliced" is not "slice"."""
        if self.kind == "noun" and self.word.nouns:
            return self.word.nouns[0]
        if self.kind == "verb" and self.word.verb:
            return self.word.verb
        return self.word.text


EDGE = Token(look_up(""), "function")  # stands for the neighbour across a comma, or outside the sentence


def tag(words: Sequence[str]) -> tuple[Token, ...]:
    return _tag(tuple(words))


def before(tokens: Sequence[Token], index: int) -> Token:
    return EDGE if index <= 0 or tokens[index - 1].word.ends_phrase else tokens[index - 1]


def after(tokens: Sequence[Token], index: int) -> Token:
    return EDGE if index + 1 >= len(tokens) or tokens[index].word.ends_phrase else tokens[index + 1]


@lru_cache(maxsize=16)  # matching, contexts and counting each ask for the same sentence
def _tag(written: tuple[str, ...]) -> tuple[Token, ...]:
    words = [look_up(word) for word in written]
    tokens = []
    earlier = previous = EDGE
    for index, word in enumerate(words):
        following = EDGE.word if word.ends_phrase or index + 1 == len(words) else words[index + 1]
        token = _choose(word, earlier, previous, following)
        tokens.append(token)
        if word.ends_phrase:
            earlier = previous = EDGE
        elif word.text not in lists.SKIPPED and token.kind != "adverb":
            earlier, previous = previous, token
    return tuple(tokens)


def _choose(word: Word, earlier: Token, previous: Token, following: Word) -> Token:
    text = word.text
    if text in lists.NUMBERS or text[:1].isdigit():
        return Token(word, "number")
    if text == "can" and _is_tin_can(previous, following):
        return Token(word, "noun")
    if text in lists.FUNCTION_WORDS or not (word.nouns or word.verb or word.is_adjective or word.is_adverb):
        return Token(word, "function")
    if word.is_participle:
        return Token(word, _participle(word, previous, following))
    if word.verb and _is_verb(word, earlier, previous, following):
        return Token(word, "verb")
    if text in lists.USUALLY_ADJECTIVES:
        is_head = not _may_be_noun(following) or not lists.PARTS.isdisjoint(following.nouns)
        is_noun = word.nouns and is_head and (_opens_noun_phrase(previous) or _may_be_noun(following))
        return Token(word, "noun" if is_noun else "adjective")
    looks_adjectival = word.is_adjective and text.endswith(("y", "ic", "al", "ant", "ian"))
    if word.nouns and not (looks_adjectival and _may_be_noun(following)):  # "heavy cream"
        return Token(word, "noun")
    if word.is_adjective and not text.endswith("ly"):
        return Token(word, "adjective")
    if word.is_adverb:
        return Token(word, "adverb")
    return Token(word, "noun" if _opens_noun_phrase(previous) else "verb")


def _opens_noun_phrase(token: Token) -> bool:
    # "This" and "that" are as often pronouns: "bring that close".
    is_article = token.word.text in lists.DETERMINERS and token.word.text not in ("this", "that")
    return is_article or token.kind in ("adjective", "number")


def _may_be_noun(word: Word) -> bool:
    return bool(word.nouns) and word.text not in lists.FUNCTION_WORDS


def _is_tin_can(previous: Token, following: Word) -> bool:
    return following.text == "of" or _opens_noun_phrase(previous)


def _participle(word: Word, previous: Token, following: Word) -> Kind:
    cue = previous.word.text
    is_ongoing = word.text.endswith("ing")
    if cue in lists.COPULAS:
        return "verb" if is_ongoing else "adjective"
    if cue in lists.VERB_CUES or cue.endswith("'ve") or following.text in lists.OBJECT_PRONOUNS:
        return "verb"
    if _opens_noun_phrase(previous):
        return "noun" if word.nouns and not _may_be_noun(following) else "adjective"
    if following.text in lists.DETERMINERS:
        return "verb"
    if is_ongoing:
        is_modifier = _may_be_noun(following) and (previous.kind == "verb" or cue in ("of", "with", "in"))
        return "adjective" if is_modifier and previous.lemma not in lists.FILLERS else "verb"
    return "adjective"


def _is_verb(word: Word, earlier: Token, previous: Token, following: Word) -> bool:
    cue = previous.word.text
    if _opens_noun_phrase(previous) and previous.word.text not in lists.USUALLY_ADJECTIVES:
        return False
    if cue in lists.VERB_CUES and previous.kind == "function":
        return True
    takes_object = following.text in lists.OBJECT_PRONOUNS or following.text in lists.DETERMINERS
    is_usual = word.verb in lists.USUALLY_VERBS or word.verb in lists.FILLERS
    if cue == "to":
        return takes_object or is_usual or earlier.word.text in lists.BEFORE_INFINITIVE
    if cue in lists.PREPOSITIONS or following.text == "of":
        return False
    if word.text in lists.USUALLY_ADJECTIVES:
        return takes_object and cue not in lists.COPULAS and previous.kind != "adjective"
    if is_usual:
        # "Onion slices" and "add whisk" are nouns.
        is_plural = word.text != word.verb and word.verb not in lists.FILLERS
        is_object = previous.kind == "verb" and previous.lemma not in lists.FILLERS
        return not (word.nouns and (is_plural or is_object or previous.kind == "adjective"))
    # "Oil the pan", but not "salt and pepper a little" nor, unpunctuated, "add soy sauce some garlic".
    starts_clause = (
        previous is EDGE or (cue in lists.CONJUNCTIONS and earlier.kind != "noun") or cue == "then"
    )
    is_pronoun = following.text in ("it", "them") and previous.kind == "function"
    return word.text == word.verb and ((takes_object and starts_clause) or is_pronoun)
