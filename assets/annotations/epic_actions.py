"""EPIC-KITCHENS' actions as the contexts of its boxes, as in section 5 of the COBE paper."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from showtell.assets.annotations.documents import read_document, reading
from showtell.assets.annotations.tables import list_cell, read_rows, whole_number
from showtell.assets.annotations.times import parse_seconds
from showtell.assets.errors import ShowtellError

ACTIONS, VERBS, NOUNS = "EPIC_train_action_labels.csv", "EPIC_verb_classes.csv", "EPIC_noun_classes.csv"
_COLUMNS = ("video_id", "start_timestamp", "stop_timestamp", "verb_class", "noun_class", "all_noun_classes")


class Action(NamedTuple):
    start_s: float
    stop_s: float
    verb: str
    nouns: list[str]  # the first is the one acted on


@dataclass(frozen=True)
class Actions:
    by_video: Mapping[str, list[Action]]

    def contexts(self, video: str, time_s: float, noun: str) -> list[dict[str, str]]:
        """During "put mushrooms in the pan", a mushroom has put and pan, and a pan has mushroom.

        By time, since the frame numbers of actions and of boxes drift apart.
        """
        kinds: dict[str, str] = {}
        for action in self.by_video.get(video, ()):
            if action.start_s <= time_s <= action.stop_s and noun in action.nouns:
                kinds |= {action.verb: "verb"} if noun == action.nouns[0] else {}
                kinds |= {other: "noun" for other in action.nouns if other != noun}
        return [{"word": word, "kind": kind} for word, kind in sorted(kinds.items())]


def read_actions(path: Path, nouns: Mapping[int, str]) -> Actions:
    """Words are the names of classes, so that "grab" and "pick up" are both "take"."""
    verbs, by_video = _read_verbs(path.with_name(VERBS)), defaultdict(list)
    for place, cells, _ in read_rows(path, read_document(path), dict.fromkeys(_COLUMNS, ())):
        with reading(path, place):
            start_s, stop_s = parse_seconds(cells["start_timestamp"]), parse_seconds(cells["stop_timestamp"])
            verb = _named(whole_number(cells, "verb_class"), verbs, "verb")
            ids = [whole_number(cells, "noun_class"), *list_cell(cells["all_noun_classes"])]
            named = [_named(noun_id, nouns, "noun") for noun_id in ids if noun_id != 0]  # 0 is "Nothing"
            if ids[0] != 0:
                by_video[cells["video_id"]].append(Action(start_s, stop_s, verb, named))
    if not by_video:
        raise ShowtellError(f"{path} has no actions")
    return Actions(by_video)


def _read_verbs(path: Path) -> dict[int, str]:
    verbs = {}
    for place, cells, _ in read_rows(path, read_document(path), {"verb_id": ("id",), "class_key": ("key",)}):
        with reading(path, place):
            verbs[whole_number(cells, "verb_id")] = cells["class_key"].lower().replace("-", " ")
    return verbs


def _named(class_id: int, names: Mapping[int, str], kind: str) -> str:
    if not names.get(class_id):
        raise ValueError(f"{kind} class {class_id!r} is not in the {kind} file")
    return names[class_id]
