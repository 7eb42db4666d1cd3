"""From what a user types to a (noun, context) tuple."""

from collections.abc import Collection

from showtell.assets.errors import ShowtellError

Phrase = str | tuple[str, str]

MOST_CHARACTERS = 200
NOUNS_NAMED = 12
FILLERS = {"a", "an", "the", "some", "of", "being"}  # a tuple's prompt has its own article


def as_tuple(phrase: Phrase, nouns: Collection[str]) -> tuple[str, str]:
    """Both "onion, sliced" and "sliced onions" are (onion, sliced).

    Without a comma, the noun is the first of the trained `nouns` in the phrase, or else its last word.
    """
    parts = phrase.split(",", 1) if isinstance(phrase, str) else list(phrase)
    if sum(map(len, parts)) > MOST_CHARACTERS:
        raise ShowtellError(f"An object's description is limited to {MOST_CHARACTERS} characters.")
    words, *rest = map(words_of, parts)
    if not words or len(rest) > 1:
        raise ShowtellError(f'{phrase!r} names no object. Write it as "sliced onion" or "onion, sliced".')
    spans = [(a, b) for a in range(len(words)) for b in range(len(words), a, -1)]
    named = [(a, b, noun) for a, b in spans if (noun := trained_noun(words[a:b], nouns))]
    if rest:
        whole = next((noun for a, b, noun in named if b - a == len(words)), " ".join(words))
        return whole, " ".join(rest[0])
    start, end, noun = named[0] if named else (len(words) - 1, len(words), words[-1])
    return noun, " ".join(words[:start] + words[end:])


def some_of(nouns: Collection[str]) -> str:
    more = f" and {len(nouns) - NOUNS_NAMED} more" if len(nouns) > NOUNS_NAMED else ""
    return ", ".join(sorted(nouns)[:NOUNS_NAMED]) + more


def words_of(text: str) -> list[str]:
    from showtell.models.text_encoders import plain_words

    return [word for word in plain_words(text) if word not in FILLERS]


def trained_noun(words: list[str], nouns: Collection[str]) -> str | None:
    from showtell.assets.narration_matches.dictionary import look_up

    forms = (" ".join([*words[:-1], last]) for last in (words[-1], *look_up(words[-1]).nouns))
    return next((form for form in forms if form in nouns), None)
