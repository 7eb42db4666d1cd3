"""The contexts that a recipe step's sentence gives one of its boxed objects."""

from showtell.assets.narration_matches.contexts import contexts_of
from showtell.assets.narration_matches.dictionary import look_up
from showtell.assets.narration_matches.matcher import Mention


def singular(label: str) -> str:
    """Boxes are labelled with the sentence's own word, such as "tomatoes"."""
    nouns = look_up(label).nouns if label.endswith("s") else ()
    return nouns[0] if nouns else label


def step_contexts(sentence: str, label: str) -> list[dict[str, str]]:
    """By the rules for narration, so that a model's tuples and these can meet."""
    words, noun = sentence.split(), singular(label)
    places = [i for i, word in enumerate(words) if singular(look_up(word).text) == noun]
    kinds = {word: kind for i in places for word, kind in contexts_of(words, Mention(noun, i, i))}
    return [{"word": word, "kind": kind} for word, kind in sorted(kinds.items())]
