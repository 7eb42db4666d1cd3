import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.annotations.nouns import read_noun_classes
from showtell.assets.narration.markup import speech_only
from showtell.assets.narration_matches.contexts import contexts_of, spoken_nouns
from showtell.assets.narration_matches.matcher import Matcher, Mention
from showtell.assets.narration_matches.vocabulary import build_vocabulary
from tests.benchmarks.matcher_recall import measure

LABELS = [
    *("tomato", "knife", "chopping board", "pan", "cup", "plate", "oil", "can", "spoon", "leaf", "orange"),
    *("dog", "hot dog", "chicken", "bowl", "skis", "remote", "refrigerator", "bear", "mouse", "jalapeno"),
    *("salt", "pepper", "onion", "spring onion", "sink", "dining table", "t-shirt", "frisbee", "whisk"),
]
MATCHER = Matcher(build_vocabulary(LABELS))


def labels_in(sentence):
    return [mention.label for mention in MATCHER.find(sentence.split())]


@pytest.mark.parametrize(
    ("sentence", "labels"),
    [
        ("Tomatoes, knives and a chopping board.", ["tomato", "knife", "chopping board"]),
        ("wash the cutting boards and pans", ["chopping board", "pan"]),
        ('PAN! ("Leaves")', ["pan", "leaf"]),
        ("two mice, three frisbees, one ski", ["mouse", "frisbee", "skis"]),
        ("the chicken’s skin", ["chicken"]),
        ("add jalapeños", ["jalapeno"]),
        ("a hot dog, a hotdog, two hot-dogs and my dog", ["hot dog", "hot dog", "hot dog", "dog"]),
        ("it is hot, dog", ["dog"]),
        ("a T-shirt or a t shirt", ["t-shirt", "t-shirt"]),
        ("spring onions and onions", ["spring onion", "onion"]),
        ("it goes in the fridge", ["refrigerator"]),
        ("put it on a plate", ["plate"]),
        ("transfer to plate", ["plate"]),
        ("oil the pan", ["pan"]),
        ("add oil a little salt and pepper the usual", ["oil", "salt", "pepper"]),
        ("you can open the can", ["can"]),
        ("one can of tomatoes", ["can", "tomato"]),
        ("pour it into a cup", ["cup"]),
        ("a cup of coffee", ["cup"]),
        ("two cups on the table", ["cup", "dining table"]),
        ("wash two spoons", ["spoon"]),
        ("a bowl of soup", ["bowl"]),
        ("peel the orange", ["orange"]),
        ("add orange slices", ["orange"]),
        ("the orange bowl", ["bowl"]),
        ("chicken thighs in chicken stock", ["chicken"]),
        ("in a pan fry the fish", ["pan"]),
        ("grab the remote", ["remote"]),
        ("whisk it with a whisk", ["whisk"]),
    ],
)
def test_finds_the_objects(sentence, labels):
    assert labels_in(sentence) == labels


def test_words_that_a_caption_runs_together_are_found():
    [words] = speech_only(["add salt/pepper, onions,chicken/stock and tomatoes—and stir"])
    assert labels_in(" ".join(words)) == ["salt", "pepper", "onion", "chicken", "tomato"]


@pytest.mark.parametrize(
    "sentence",
    [
        "don't panic",
        "pan-fried and plated",
        "pan fry the fish",
        "the pan seared fish",
        "two cups of flour",
        "add 1/2 cup sugar",
        "a cup of flour",
        "about half a cup",
        "a cup and a half",
        "then cup heavy cream",
        "two heaped spoons of sugar",
        "let's plate it",
        "Let’s just plate up",
        "we're going to plate",
        "and then plate it",
        "now plate the pasta",
        "we can do that",
        "it turns orange",
        "some orange juice",
        "bear with me",
        "they sink",
        "",
    ],
)
def test_other_uses_of_a_name_are_no_object(sentence):
    assert labels_in(sentence) == []


def test_indexes_are_inclusive():
    words = ["Put", "tomatoes", "on", "the", "chopping", "board."]
    assert MATCHER.find(words) == [Mention("tomato", 1, 1), Mention("chopping board", 4, 5)]


def test_a_plural_with_its_own_meaning_is_kept_apart():
    matcher = Matcher(build_vocabulary(["glasses"]))
    assert matcher.find(["my", "glasses"]) == [Mention("glasses", 1, 1)]
    assert matcher.find(["my", "glass"]) == []


PIECES = [*" ".join(LABELS).split(), "the", "a", "two", "of", "sliced", "cut", "and", "is", "it,", "-", "'s"]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=12))
def test_any_words_give_ordered_mentions_whatever_their_case(words):
    mentions = MATCHER.find(words)
    covered = [index for mention in mentions for index in range(mention.first, mention.last + 1)]
    assert covered == sorted(set(covered) & set(range(len(words))))
    assert MATCHER.find([word.upper() if word.isascii() else word for word in words]) == mentions
    for mention in mentions:
        assert all(context.word for context in contexts_of(words, mention))
    assert all(spoken_nouns(words))


def test_recall_on_real_speech(test_data):
    nouns = read_noun_classes(test_data / "annotations/epic/EPIC_noun_classes.csv")
    with (test_data / "annotations/youcook2/speech_sentences.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["IsUsefulSentence"] == "1"]
    counts = measure(rows, build_vocabulary([noun.label for noun in nouns], nouns))
    assert counts["matcher, spoken"] / counts["spoken"] > 0.97
    assert counts["matcher"] > 1.2 * counts["exact"]
