import json

from showtell.assets.annotations.nouns import NounClass, read_noun_classes
from showtell.assets.narration_matches.matcher import Matcher
from showtell.assets.narration_matches.vocabulary import build_vocabulary, detectable

NOUNS = [
    NounClass(1, "tomato", ("sun", "plum tomato", "squashed tomato", "t")),
    NounClass(2, "kettle", ("hot", "samovar", "my kettle", "kettle lid")),
    NounClass(3, "lid", ()),
    NounClass(4, "ironing board", ("board", "block")),
    NounClass(5, "cocoa powder", ("powder", "milk powder")),
]


def test_synonyms_come_without_their_noise():
    assert build_vocabulary(["tomato", "kettle", "ironing board", "cocoa powder", "kite"], NOUNS) == {
        "tomato": ("tomato", "plum tomato"),
        "kettle": ("kettle", "samovar"),
        "ironing board": ("ironing board", "board"),
        "cocoa powder": ("cocoa powder",),
        "kite": ("kite",),
    }


def test_a_name_belongs_to_one_label():
    assert build_vocabulary(["cup"]) == {"cup": ("cup", "mug")}
    assert build_vocabulary(["cup", "mug"]) == {"cup": ("cup",), "mug": ("mug",)}
    assert build_vocabulary(["hob", "stove"]) == {"hob": ("hob", "stovetop"), "stove": ("stove",)}


def test_labels_keep_the_detectors_spelling():
    vocabulary = build_vocabulary(["Dining_Table", "orange_(fruit)"])
    assert (
        json.dumps(vocabulary) == '{"Dining_Table": ["dining table", "table"], "orange_(fruit)": ["orange"]}'
    )


def test_only_cocos_label_map_loses_its_unboxed_classes():
    coco = ["N/A", "fire hydrant", "street sign", "hat", "eye glasses", "plate", "cup", "N/A"]
    assert detectable(coco) == ["fire hydrant", "cup"]
    assert detectable(["plate", "N/A", "hat", "cup"]) == ["plate", "hat", "cup"]


def test_epics_real_noise_does_no_harm(test_data):
    nouns = read_noun_classes(test_data / "annotations/epic/EPIC_noun_classes.csv")
    matcher = Matcher(build_vocabulary([noun.label for noun in nouns], nouns))
    for word in ("sun", "hot", "hop", "draw", "block", "side", "case", "product", "teaspoon", "powder"):
        assert matcher.find(["the", word]) == []
    for noun in nouns:
        assert [mention.label for mention in matcher.find(f"the {noun.label}".split())] == [noun.label]
    assert [mention.label for mention in matcher.find(["a", "wok", "of", "olive", "oil"])] == ["pan", "oil"]
