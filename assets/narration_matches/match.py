from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa

from showtell.assets.detections.labeller import choose_labeller
from showtell.assets.narration.extract import read_sentences
from showtell.assets.narration.transcript import Sentence
from showtell.assets.narration_matches.contexts import contexts_of, spoken_nouns
from showtell.assets.narration_matches.frequent_nouns import pin_nouns
from showtell.assets.narration_matches.matcher import Matcher
from showtell.assets.narration_matches.vocabulary import build_vocabulary
from showtell.assets.settings.schema import NARRATION
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.incremental import Facts
from showtell.assets.store.keys import digest
from showtell.assets.store.state import total, without_failures
from showtell.assets.supervision import noun_classes

SCHEMA = pa.schema(
    {
        "word": pa.string(),
        "label": pa.string(),
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "contexts": pa.list_(pa.struct({"word": pa.string(), "kind": pa.string()})),
        "sentence": pa.list_(pa.string()),
        "first": pa.int32(),  # the name's first and last word in the sentence
        "last": pa.int32(),
    }
)
NOUNS, LACKING = "nouns.json", "often-spoken nouns that the detector lacks"
CLASSES = "classes.txt"  # for the user to read, or to edit into a list of their own
VIDEOS_SUMMARISED, NOUNS_SHOWN = 1000, 20


def matches_in(sentence: Sentence, matcher: Matcher) -> Iterator[Row]:
    words = [word.text for word in sentence]
    for mention in matcher.find(words):
        yield {
            "word": " ".join(words[mention.first : mention.last + 1]).strip("/—–-.,;:!?…\"“”'()"),
            "label": mention.label,
            "start_s": sentence[mention.first].start_s,
            "end_s": sentence[mention.last].end_s,
            "contexts": [{"word": c.word, "kind": c.kind} for c in contexts_of(words, mention)],
            "sentence": words,
            "first": mention.first,
            "last": mention.last,
        }


def match(step: Step) -> Outcome:
    notes = pin_nouns(step) if step.settings.detector.classes_from == NARRATION else []
    labeller = choose_labeller(step)
    if step.settings.detector.has_classes:  # the settings alone do not tell lineage what a file or a pin held
        step.models["the detector's classes"] = digest(labeller.findable)
    vocabulary = build_vocabulary(labeller.findable, [*labeller.classes.nouns, *noun_classes(step.project)])
    matcher = Matcher(vocabulary)
    known = {name.split()[-1] for names in vocabulary.values() for name in names}

    def work(video: str, result: Folder) -> Facts:
        sentences = read_sentences(step.result("narration", video))
        rows = [row for sentence in sentences for row in matches_in(sentence, matcher)]
        nouns = (noun for sentence in sentences for noun in spoken_nouns([word.text for word in sentence]))
        lacking = Counter(noun for noun in nouns if noun not in known)
        result.write_json(NOUNS, {"matched": Counter(row["label"] for row in rows), "lacking": lacking})
        return {"matches": result.write_rows(rows, SCHEMA)}

    manifest = step.refresh(step.keys_after("narration", also=digest(vocabulary)), work)

    def summarize(state: Folder) -> Summary:
        state.write(CLASSES, "".join(f"{label}\n" for label in vocabulary).encode())
        counts = {"matched": Counter[str](), "lacking": Counter[str]()}
        for entry in islice(without_failures(manifest).values(), VIDEOS_SUMMARISED):
            for kind, nouns in step.store.result(step.stage.name, entry.key).read_json(NOUNS).items():
                counts[kind].update(nouns)
        matched, lacking = (
            [{"noun": noun, "times": times} for noun, times in counter.most_common(NOUNS_SHOWN)]
            for counter in counts.values()
        )
        totals = {"matches": total(manifest, "matches"), "classes": len(vocabulary)}
        return Summary(totals | {"most matched": matched, LACKING: lacking}, notes)

    return Outcome(manifest, summarize)
