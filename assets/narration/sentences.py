"""Cuts timed words into sentences."""

import re

from showtell.assets.narration.transcript import Sentence, Word

PAUSE_S = 1.5  # always ends a sentence
SHORT_PAUSE_S = 0.7  # ends one where no punctuation does
MAX_WORDS = 25
MAX_PUNCTUATED_WORDS = 45  # a writer's own sentence is left whole for longer
MAX_SPAN_S = 20.0
MIN_WORDS = 4  # in a part cut from a longer run

_STOP = re.compile(r"[.!?…。！？؟।][\"'”’»)]*$")
_TITLE = re.compile(r"(mr|mrs|ms|dr|prof|st|vs|e\.g|i\.e)\.", re.IGNORECASE)
_ABBREVIATION = re.compile(r"(tbsp|tbs|tsp|oz|lbs?|min|approx|etc|pkg|qt|ft|(\w\.)+\w)\.|.*(\.\.\.|…)", re.I)
# English words that tend to begin a sentence, and words that cannot end one.
_OPENERS = {"so", "now", "then", "and", "but", "okay", "ok", "alright", "next", "once", "first", "finally"}
_SUBJECTS = {"i", "i'm", "i'll", "i've", "we", "we're", "we'll", "we've", "you're", "you'll", "let's", "it's"}
_DANGLING = {"a", "an", "the", "of", "to", "with", "for", "into", "my", "your", "our", "some", "if", "when"}
_DANGLING |= {"or", "because", "is", "are", "gonna", "going", "just", "what", "as"} | _OPENERS | _SUBJECTS


def split_sentences(words: list[Word]) -> list[Sentence]:
    """Every word lands in one sentence, in order."""
    sentences: list[Sentence] = []
    first = 0
    for i, word in enumerate(words, 1):
        if i == len(words) or _ends_sentence(word, words[i]):
            sentences += _split_run(words[first:i])
            first = i
    return sentences


def _ends_sentence(word: Word, following: Word) -> bool:
    if following.start_s - word.end_s >= PAUSE_S:
        return True
    if _TITLE.fullmatch(word.text):
        return False
    if _ABBREVIATION.fullmatch(word.text):
        return following.text[:1].isupper()
    return bool(_STOP.search(word.text))


def _split_run(run: list[Word]) -> list[Sentence]:
    if _STOP.search(run[-1].text) and len(run) <= MAX_PUNCTUATED_WORDS:
        return _shorten(run, MAX_PUNCTUATED_WORDS)
    sentences, first = [], 0
    for i in range(MIN_WORDS, len(run) - MIN_WORDS + 1):
        pauses = run[i].start_s - run[i - 1].end_s >= SHORT_PAUSE_S
        if pauses and i - first >= MIN_WORDS and run[i - 1].text.lower() not in _DANGLING:
            sentences += _shorten(run[first:i], MAX_WORDS)
            first = i
    return sentences + _shorten(run[first:], MAX_WORDS)


def _shorten(run: list[Word], limit: int) -> list[Sentence]:
    """Takes sentences off the front of an overlong run, each ending at the likeliest break in reach."""
    sentences, first = [], 0
    while first < len(run):
        reach = first + 1
        while reach < min(len(run), first + limit) and run[reach].end_s - run[first].start_s <= MAX_SPAN_S:
            reach += 1
        cuts = range(first + MIN_WORDS, min(reach, len(run) - MIN_WORDS) + 1)
        if reach < len(run) and cuts:
            reach = max(reversed(cuts), key=lambda cut: _break_score(run[cut - 1], run[cut]))
        sentences.append(run[first:reach])
        first = reach
    return sentences


def _break_score(word: Word, following: Word) -> float:
    """In seconds of hesitation. It runs from start to start, since many files give no true ends."""
    hesitation = following.start_s - word.start_s - 0.04 * len(word.text)
    opener = following.text.lower().rstrip(",")
    return (
        hesitation
        + 1.0 * word.text.endswith((",", ";", ":"))
        + 0.4 * (opener in _OPENERS)
        + 0.3 * (opener in _SUBJECTS)
        - 1.0 * (word.text.lower() in _DANGLING)
    )
