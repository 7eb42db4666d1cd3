"""The names by which a narrator may speak of each of a detector's classes."""

import re
from collections.abc import Sequence

from showtell.assets.annotations.nouns import NounClass
from showtell.assets.narration_matches import word_lists as lists
from showtell.assets.narration_matches.dictionary import look_up

Vocabulary = dict[str, tuple[str, ...]]  # label -> spoken names, its own first

UNUSED_LABEL = "N/A"  # holds a place in a label map

SAME_THING = (
    ("airplane", "aeroplane", "plane"),
    ("aubergine", "eggplant"),
    ("bicycle", "bike"),
    ("cell phone", "phone", "mobile phone", "smartphone"),
    ("chilli", "chili", "chile"),
    ("chopping board", "cutting board"),
    ("coriander", "cilantro"),
    ("couch", "sofa"),
    ("courgette", "zucchini"),
    ("cup", "mug"),
    ("dining table", "table"),
    ("donut", "doughnut"),
    ("hair drier", "hair dryer"),
    ("hob", "stove", "stovetop"),
    ("motorcycle", "motorbike"),
    ("omelette", "omelet"),
    ("pan", "skillet"),
    ("potted plant", "houseplant"),
    ("refrigerator", "fridge"),
    ("remote", "remote control"),
    ("shrimp", "prawn"),
    ("spring onion", "green onion", "scallion"),
    ("strainer", "sieve"),
    ("tap", "faucet"),
    ("tv", "television"),
    ("yoghurt", "yogurt"),
)

# COCO numbered 91 classes and boxed 80. DETR's label map names the others, and it never detects them.
_NEVER_BOXED = {
    *("street sign", "hat", "shoe", "eye glasses", "plate", "mirror"),
    *("window", "desk", "door", "blender", "hair brush"),
}


def detectable(labels: Sequence[str]) -> list[str]:
    """The labels that a detector with this label map can really give."""
    named = [label for label in labels if label != UNUSED_LABEL]
    is_coco_91 = len(named) <= 92 and {"street sign", "eye glasses", "fire hydrant"} <= set(named)
    return [label for label in named if not (is_coco_91 and label in _NEVER_BOXED)]


def synonyms_of(name: str) -> list[str]:
    return [other for group in SAME_THING if name in group for other in group]


def build_vocabulary(labels: Sequence[str], nouns: Sequence[NounClass] = ()) -> Vocabulary:
    """No synonym serves two labels, and none takes a label's own name."""
    own_names = {label: _spoken(label) for label in labels}
    listed = {noun.label: noun.synonyms for noun in nouns}
    classes = {*own_names.values(), *listed}
    taken = set(own_names.values())
    vocabulary = {}
    for label, own in own_names.items():
        synonyms = synonyms_of(own)
        synonyms += [name for name in listed.get(own, ()) if _is_safe(name, own, classes)]
        vocabulary[label] = (own, *sorted(set(synonyms) - taken))
        taken.update(synonyms)
    return vocabulary


def _spoken(label: str) -> str:
    """Label maps also write "Dining_Table" and "orange_(fruit)"."""
    return " ".join(re.sub(r"\(.*\)|_", " ", label).lower().split())


def _is_safe(synonym: str, label: str, classes: set[str]) -> bool:
    """EPIC's synonyms are whatever its parser took for a noun, slips and all. Keep those with one meaning."""
    *modifiers, head = (look_up(word) for word in synonym.split())
    *label_modifiers, label_head = label.split()
    if label_modifiers and head.text == label_head:
        # Any "board" or "peeler" will do for a chopping board or a potato peeler, which are named for
        # their use. Not any "powder" is coconut powder.
        is_tool = label_modifiers[-1].endswith("ing") or label_head.endswith(("er", "or"))
        return is_tool and label_head not in lists.PRODUCTS
    if not modifiers:
        # A word that is also a verb or an adjective ("sun", "hot", "block") has too many other uses.
        only_noun = bool(head.nouns) and not (head.verb or head.is_adjective)
        return only_noun and len(head.text) > 2 and head.text not in lists.ABSTRACT_NOUNS
    if head.text != label_head and head.text in classes:
        return False  # "cereal bowl" is listed under cereal, and is a bowl
    # "Empty glass" and "chopped tomato" match by their head, which leaves the state to be a context.
    no_nouns = lists.FUNCTION_WORDS | lists.NUMBERS | lists.USUALLY_ADJECTIVES | lists.USUALLY_VERBS
    return all(word.nouns and not word.is_participle and word.text not in no_nouns for word in modifiers)
