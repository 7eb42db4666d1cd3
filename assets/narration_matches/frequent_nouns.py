"""Classes taken from the narration. They are pinned, since another list means detecting every frame again."""

from collections import Counter

from showtell.assets.errors import ShowtellError
from showtell.assets.narration.extract import read_sentences
from showtell.assets.narration_matches.contexts import spoken_nouns
from showtell.assets.narration_matches.vocabulary import synonyms_of
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.keys import digest

NOUNS = "nouns.json"


def pin_folder(step: Step) -> Folder:
    """Outside the results, so that `gc` leaves it: with other videos it could not be made again."""
    detector = step.settings.detector
    return step.store.root / f"vocabularies/{digest(detector.max_nouns, detector.min_spoken, detector.refit)}"


def pinned_nouns(step: Step) -> list[str]:
    if not (folder := pin_folder(step)).intact():
        raise ShowtellError(
            "The classes are yet to be taken from the narration, or their list is damaged. "
            "Run `showtell run --select narration_matches --verify`."
        )
    return folder.read_json(NOUNS)


def most_frequent(counts: Counter[str], max_nouns: int, min_spoken: int) -> list[str]:
    """Names for one thing count together, under the commonest."""
    merged = Counter[str]()
    for noun in sorted(counts, key=lambda noun: (-counts[noun], noun)):
        merged[next((name for name in synonyms_of(noun) if name in merged), noun)] += counts[noun]
    return [noun for noun, times in merged.most_common(max_nouns) if times >= min_spoken]


def pin_nouns(step: Step) -> list[str]:
    """Chooses the nouns unless that has been done. Gives what the user should be told."""
    settings, folder = step.settings.detector, pin_folder(step)
    train = [video for video in step.inputs["narration"].finished if step.videos[video].split == "train"]
    if pinned := folder.intact():
        advice = (
            f"The detector's classes are the nouns of {pinned['videos']} training videos, and there are now "
            f"{len(train)}. Raise detector.refit to choose them again, which detects every video again."
        )
        return [advice] if len(train) >= 2 * pinned["videos"] else []
    if folder.marker():
        step.tell("the pinned list of nouns is damaged, so they are chosen again.")

    counts = Counter[str]()
    for video in step.track(train, len(train)):
        for sentence in read_sentences(step.result("narration", video)):
            counts.update(spoken_nouns([word.text for word in sentence]))
    if not (nouns := most_frequent(counts, settings.max_nouns, settings.min_spoken)):
        raise ShowtellError(
            f"No noun is spoken {settings.min_spoken} times in the {len(train)} training videos. "
            "Add narrated videos, lower detector.min_spoken, or list detector.classes."
        )
    folder.clear()
    folder.write_json(NOUNS, nouns)
    folder.finish({"videos": len(train)})
    return []
