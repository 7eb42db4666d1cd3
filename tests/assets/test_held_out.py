from itertools import product
from types import SimpleNamespace

import pytest

from showtell.assets.cobe.crossing import label_words
from showtell.assets.cobe.held_out import pick_held_out, pick_shots, without_tuples
from showtell.assets.errors import ShowtellError
from showtell.assets.settings.file import validate
from showtell.models.cobe.metrics import Frame, Thing

HELD_OUT = [("onion", "sliced")]


def frame(key, *tuples):
    return Frame(key, 9, 9, [Thing(noun, [0, 0, 5, 5], [context]) for noun, context in tuples], None)


def test_held_out_tuples_are_spread_and_leave_their_words_seen():
    grid = list(product("abcde", "xyz"))
    picked = pick_held_out(grid)
    assert picked == pick_held_out(grid[::-1]) and [len(set(w)) for w in zip(*picked, strict=True)] == [3, 3]
    assert pick_held_out([("a", "x"), ("a", "y"), ("b", "x")]) == [("a", "x")]
    assert pick_held_out([("a", "x"), ("b", "y")]) == []


@pytest.mark.parametrize(
    ("pair", "sentence", "is_kept"),
    [
        (("onion", "sliced"), "", False),
        (("onion", "sliced"), "Take the sliced shallot.", False),
        (("pan", "hot"), "The sliced onions go in the hot pan.", False),
        (("onion", "peel"), "Peel the onion before slicing it.", False),
        (("onion", "whole"), "Take the whole onion.", True),
        (("leek", "sliced"), "Take the sliced leek.", True),
    ],
)
def test_a_frame_goes_if_any_of_its_sentences_holds_the_tuple(pair, sentence, is_kept):
    data = SimpleNamespace(sentences=lambda _: ["Boil the egg.", sentence])
    assert bool(without_tuples(data, [frame("", ("egg", "boil"), pair)], HELD_OUT)) == is_kept


def test_shots_come_from_different_videos_and_hold_one_box_each():
    frames = [frame(f"{video}{n}", *HELD_OUT) for video in "abc" for n in range(9)]
    frames += [frame("d0", *HELD_OUT * 2), frame("e0", ("onion", "whole"))]
    data = SimpleNamespace(sources={one.key: ({"video_id": one.key[0]},) for one in frames})
    first, second = (pick_shots(data, frames, HELD_OUT, 5, seed) for seed in (0, 1))
    assert len(first) == 5 and {one.key[0] for one in first} == set("abc") and first != second


def test_a_label_stands_for_its_names_words_and_lemmas():
    assert {"cut", "apple"} <= set(label_words("cutting apples"))
    assert {"frying pan", "pan", "skillet"} <= set(label_words("frying pan, frypan, skillet"))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cobe.shots": 5}, "needs cobe.held_out"),
        ({"cobe.classifier": "a/b"}, "needs cobe.model = faster_rcnn"),
        ({"cobe.embed_with": "a/b", "cobe.model": "tuple_rcnn"}, "needs cobe.model = cobe"),
        ({"cobe.held_out": ["onion", "sliced"]}, "cobe.held_out"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(given, message):
    with pytest.raises(ShowtellError, match=message):
        validate(given)
