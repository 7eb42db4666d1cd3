"""Tuples that are kept out of training, for the zero-shot and few-shot experiments."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.narration_matches.contexts import content_lemmas
from showtell.assets.store.keys import digest
from showtell.models.cobe.metrics import Frame, Tuples, count_tuples

HELD_OUT_SHARE = 0.25  # the paper holds out 56 tuples beside 178


def pick_held_out(candidates: Collection[tuple[str, str]]) -> list[tuple[str, str]]:
    """By their names alone, spread over the nouns and contexts, and never the last of either."""
    left, picked = sorted(candidates, key=digest), list[tuple[str, str]]()
    for _ in range(max(1, int(len(left) * HELD_OUT_SHARE))):
        nouns, contexts = Counter(noun for noun, _ in left), Counter(context for _, context in left)
        if spare := [pair for pair in left if nouns[pair[0]] > 1 and contexts[pair[1]] > 1]:
            picked.append(min(spare, key=lambda pair: sum(pair[0] == n or pair[1] == c for n, c in picked)))
            left.remove(picked[-1])
    return sorted(picked)


@lru_cache(maxsize=4096)  # neighbouring frames share their sentence
def forms_in(text: str) -> frozenset[str]:
    from showtell.models.text_encoders import plain_words

    return frozenset([*plain_words(text), *content_lemmas(text)])


def says(sentence: str, phrase: str) -> bool:
    """Anywhere in the sentence, and in any form: "slicing" says "sliced"."""
    return all(forms_in(word) & forms_in(sentence) for word in phrase.split())


def without_tuples(data: CobeData, frames: Sequence[Frame], tuples: Tuples) -> list[Frame]:
    """Drops a whole frame, since a box that was merely left out would be learned as background.

    A word's vector has seen its whole sentence, so it is enough that the sentence has both words.
    """

    def holds_one(frame: Frame) -> bool:
        return any(
            (thing.noun == noun or says(sentence, noun))
            and (context in thing.contexts or says(sentence, context))
            for thing, sentence in zip(frame.things, data.sentences(frame), strict=True)
            for noun, context in tuples
        )

    return [frame for frame in frames if not (tuples and holds_one(frame))]


def pick_shots(data: CobeData, frames: Sequence[Frame], tuples: Tuples, shots: int, seed: int) -> list[Frame]:
    """Up to `shots` frames for each tuple, with one held-out box each, from as many videos as there are."""
    turns = Counter[tuple[tuple[str, str], str]]()  # by tuple and video, the frames so far
    ranked: dict[tuple[str, str], list[tuple[int, Frame]]] = {pair: [] for pair in tuples}
    for frame in sorted(frames, key=lambda frame: digest(seed, frame.key)):
        shown = [pair for pair in count_tuples([frame]).elements() if pair in ranked]
        if len(shown) == 1:
            source = shown[0], data.sources[frame.key][0]["video_id"]
            turns[source] += 1
            ranked[shown[0]].append((turns[source], frame))
    return [frame for found in ranked.values() for _, frame in sorted(found, key=lambda f: f[0])[:shots]]
