from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.narration.sentences import MAX_PUNCTUATED_WORDS, MAX_SPAN_S, PAUSE_S, split_sentences
from showtell.assets.narration.transcript import Word


def speak(script):
    """A word every 0.3 s. Each "_" is 0.4 s of silence, and "|" marks where a sentence should end."""
    words, now = [], 0.0
    for token in script.replace("|", "").split():
        if token.startswith("_"):
            now += 0.4 * len(token)
        else:
            words.append(Word(token, now, now + 0.3))
            now += 0.3
    return words


@pytest.mark.parametrize(
    "script",
    [
        'Chop it. | Is it "done?" | Yes!',
        "Dr. Lee adds 2 tbsp. of oil, 1.5 cups of rice and... some salt etc. | Then stir.",
        "Now add the ____ | onion.",
        "Put the chopped onion __ into the hot pan.",
        "put the onion in there __ | give it a good stir",
        "now we put in the __ onion and the garlic",
        "we are going to chop the onion into very small pieces with a sharp knife | "
        "now heat some olive oil in a large pan over a medium flame until it shimmers",
    ],
)
def test_where_sentences_end(script):
    expected = [[token for token in part.split() if "_" not in token] for part in script.split("|")]
    assert [[word.text for word in sentence] for sentence in split_sentences(speak(script))] == expected


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(["stir " * 12, "the", "so", "it,", "done.", "Dr.", "_", "__", "____"]), max_size=60
    )
)
def test_sentences_keep_every_word_are_short_and_hold_no_long_pause(tokens):
    words = speak(" ".join(tokens))
    sentences = split_sentences(words)
    assert [word for sentence in sentences for word in sentence] == words
    for sentence in sentences:
        assert 0 < len(sentence) <= MAX_PUNCTUATED_WORDS
        assert sentence[-1].end_s - sentence[0].start_s <= MAX_SPAN_S
        assert all(b.start_s - a.end_s < PAUSE_S for a, b in pairwise(sentence))
