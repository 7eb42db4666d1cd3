import pytest

from showtell.assets.narration_matches.contexts import content_lemmas, contexts_of, spoken_nouns
from showtell.assets.narration_matches.matcher import Matcher


@pytest.mark.parametrize(
    ("sentence", "label", "expected"),
    [
        ("the sliced tomato", "tomato", {"sliced": "adjective"}),
        ("Here is a whole onion.", "onion", {"whole": "adjective"}),
        ("Now I'm peeling the onions", "onion", {"peel": "verb"}),
        ("we sliced the tomato", "tomato", {"slice": "verb"}),
        ("the onion is already peeled", "onion", {"peeled": "adjective"}),
        ("Gently cut the tomato", "tomato", {"cut": "verb", "gently": "adverb"}),
        ("put the Mushrooms in the pan", "pan", {"mushroom": "noun", "put": "verb"}),
        ("the sliced tomato on a plate", "plate", {"tomato": "noun"}),
        ("a tomato on a blue plate", "tomato", {"plate": "noun"}),
        ("a ripe plum tomato", "tomato", {"plum": "noun", "ripe": "adjective"}),
        ("grab an onion and peel it", "onion", {"grab": "verb", "peel": "verb"}),
        ("wash the onion and heat the pan", "onion", {"wash": "verb"}),
        ("two shallots, peeled, diced, some salt", "shallot", {"peeled": "adjective", "diced": "adjective"}),
        ("minced garlic, salt, black pepper", "salt", {}),
        ("so um you just want a nice little bit of salt guys", "salt", {}),
        ("a dirty chopping board", "chopping board", {"dirty": "adjective"}),
    ],
)
def test_contexts(sentence, label, expected):
    words = sentence.split()
    [mention] = Matcher({label: (label,)}).find(words)
    assert dict(contexts_of(words, mention)) == expected


def test_spoken_nouns_are_things():
    sentence = "Hey guys, in ten minutes we'll plate a bit of this thing: two cups of flour, Tomatoes, leaves"
    assert spoken_nouns(sentence.split()) == ["flour", "tomato", "leaf"]
    assert spoken_nouns(["chop", "the", "kohlrabi", "into", "pans"]) == ["kohlrabi", "pan"]


def test_content_lemmas():
    assert content_lemmas("She is slowly slicing two red onions.") == ["slowly", "slice", "red", "onion"]
    assert content_lemmas("He took out the sliced bread") == ["take", "slice", "bread"]
