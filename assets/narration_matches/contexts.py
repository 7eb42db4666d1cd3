"""What a sentence says of a mentioned object: its state, what is done to it, and its company."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from showtell.assets.narration_matches import word_lists as lists
from showtell.assets.narration_matches.matcher import Mention
from showtell.assets.narration_matches.tagger import EDGE, Kind, Token, after, before, tag

REACH = 6  # words on each side: "[put] the mushrooms in the hot pan"
MAX_CONTEXTS = 4
_CLAUSE_OPENERS = (lists.CONJUNCTIONS - {"and", "or"}) | lists.SUBJECTS | {"which", "i'm", "we're", "you're"}


class Context(NamedTuple):
    word: str
    kind: Kind


def contexts_of(words: Sequence[str], mention: Mention) -> list[Context]:
    """The content words nearest to the mention within its clause, nearest first."""
    tokens = tag(words)
    nearby = [(mention.first - index, index) for index in _leftwards(tokens, mention.first)]
    nearby += [(index - mention.last, index) for index in _rightwards(tokens, mention.last)]
    seen = {tokens[mention.last].lemma, mention.label}
    contexts = []
    for _, index in sorted(nearby):
        token = tokens[index]
        if token.kind == "number" or token.kind == "function" or token.lemma in seen or _is_vague(token):
            continue
        if token.kind == "adjective" and _describes_another(tokens, index, mention):
            continue  # in "the sliced tomato on a plate", the plate is not sliced
        seen.add(token.lemma)
        contexts.append(Context(token.lemma, token.kind))
    return contexts[:MAX_CONTEXTS]


def spoken_nouns(words: Sequence[str]) -> list[str]:
    """The singular of each word that probably names something visible."""
    return [
        token.lemma
        for token in tag(words)
        if token.kind == "noun"
        and not _is_vague(token)
        and len(token.lemma) > 2
        and token.lemma not in lists.USUALLY_VERBS
        and (token.lemma not in lists.USUALLY_ADJECTIVES or token.lemma == "orange")
        and not token.lemma.endswith(("ness", "ity", "ence", "ance", "ation"))
    ]


def content_lemmas(sentence: str) -> list[str]:
    """The lemma of every noun, verb, adjective and adverb. Here "sliced" and "slicing" are both "slice"."""
    tokens = [token for token in tag(sentence.split()) if token.kind not in ("number", "function")]
    return [
        token.word.verb
        if token.word.verb and token.word.is_participle and token.kind != "noun"
        else token.lemma
        for token in tokens
    ]


def _is_vague(token: Token) -> bool:
    is_abstract = token.kind != "verb" and token.lemma in lists.ABSTRACT_NOUNS
    return is_abstract or token.lemma in lists.FILLERS or token.word.verb in lists.FILLERS


def _leftwards(tokens: Sequence[Token], first: int) -> Iterator[int]:
    """Back to the verb that governs the mention, with that verb's adverb."""
    for index in range(first - 1, max(first - 1 - REACH, -1), -1):
        token = tokens[index]
        if token.word.text in _CLAUSE_OPENERS or token.word.ends_phrase:
            return
        yield index
        if token.kind == "verb":
            if before(tokens, index).kind == "adverb":
                yield index - 1
            return


def _rightwards(tokens: Sequence[Token], last: int) -> Iterator[int]:
    """On to the next clause, unless that one acts on the mention too: "take the onion and peel it"."""
    for index in range(last + 1, min(last + 1 + REACH, len(tokens))):
        token = tokens[index]
        is_aside = token.kind == "adjective" and after(tokens, index) is EDGE  # "two shallots, peeled, diced"
        if (tokens[index - 1].word.ends_phrase and not is_aside) or token.word.text in _CLAUSE_OPENERS:
            return
        if token.kind == "verb":
            has_other_object = after(tokens, index).word.text in lists.DETERMINERS
            if not has_other_object and after(tokens, index).kind not in ("noun", "adjective", "number"):
                yield index
            return
        yield index


def _describes_another(tokens: Sequence[Token], index: int, mention: Mention) -> bool:
    """Whether this adjective leads up to a noun phrase that the mention is no part of."""
    end = index
    while after(tokens, end).kind == "adjective" or after(tokens, end).word.text == "and":
        end += 1
    while after(tokens, end).kind == "noun":
        end += 1
    if index < mention.first <= end + 1 and not tokens[mention.first - 1].word.ends_phrase:
        return False
    is_trailing = (
        index > mention.last and after(tokens, index).word.text == "and"
    )  # "onion sliced and garlic"
    return tokens[end].kind == "noun" and not is_trailing
