"""Whether a tuple's context is a noun, a verb, an adjective or an adverb."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from showtell.assets.annotations.box_file import KINDS
from showtell.assets.narration_matches.tagger import tag
from showtell.assets.store.folder import Row
from showtell.models.cobe.metrics import Tuples


def context_kinds(headers: Iterable[Row], tuples: Tuples) -> list[str]:
    """For each tuple, the kind that most of its true boxes give it, or else the dictionary's."""
    votes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for thing in (thing for header in headers for thing in header["things"]):
        kinds = thing.get("kinds") or spoken_kinds(thing.get("sentence", ""))
        for context in kinds.keys() & thing["contexts"]:
            votes[thing["noun"], context][kinds[context]] += 1
    return [
        max(KINDS, key=votes[pair].__getitem__) if pair in votes else usual_kind(pair[1]) for pair in tuples
    ]


def spoken_kinds(sentence: str) -> dict[str, str]:
    """The shards keep a box's sentence and not its tags, so it is tagged again."""
    return {token.lemma: token.kind for token in tag(sentence.split()) if token.kind in KINDS}


def usual_kind(context: str) -> str:
    """Of a phrase, that of its last content word: "chopping board" is a noun, and "turn on" a verb."""
    kinds = [token.kind for token in tag(context.split())]
    content = [kind for kind in kinds if kind in KINDS]
    return content[-1] if content else "adjective" if "number" in kinds else "adverb"
