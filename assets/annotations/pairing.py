"""Pairs each true query with its prediction, and says what did not fit."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from showtell.assets.annotations.moment_file import Moment
from showtell.assets.annotations.moments import read_moments
from showtell.assets.annotations.predictions import Prediction, read_predictions
from showtell.assets.annotations.split_files import split_files
from showtell.assets.annotations.video_names import VideoNames
from showtell.assets.errors import ShowtellError

Truth = list[tuple[str, Moment]]  # each with its qid, which is empty but in QVHighlights


@dataclass
class Pairs:
    truths: list[tuple[tuple[float, float], ...]] = field(default_factory=list)
    guesses: list[list[list[float]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def pair_files(truth_path: Path, predictions_path: Path, split: str | None, allow_missing: bool) -> Pairs:
    truth, notes = read_truth(truth_path, split)
    predictions = read_predictions(predictions_path)
    answers, surplus = _answers(truth, predictions, predictions_path)
    missing = [moment for index, (_, moment) in enumerate(truth) if index not in answers]
    if surplus:
        place, query, _ = surplus[0]
        notes.append(
            f"{len(surplus)} of the {len(predictions)} predictions answer no query of the truth and are not "
            f"scored, such as {place}: {', '.join(filter(None, query))}."
        )
    if missing:
        notes.append(
            f"{len(missing)} of the {len(truth)} queries have no prediction, such as "
            f"{missing[0].sentence!r} in {missing[0].video}."
        )
        if not (answers and allow_missing):
            advice = "A repeated query needs one each time. --allow-missing counts them as misses."
            raise ShowtellError(" ".join([*notes, advice if answers else "Do the files belong together?"]))
        notes[-1] += " They count as misses."
    guesses = [answers[index].guesses if index in answers else [] for index in range(len(truth))]
    if unordered := sum(spans != sorted(spans, key=lambda s: s[2:], reverse=True) for spans in guesses):
        notes.append(
            f"{unordered} predictions are not listed by falling score. As in QVHighlights' script, "
            "mAP goes by score and the other metrics by the order listed."
        )
    return Pairs([moment.spans for _, moment in truth], guesses, notes)


def read_truth(location: Path, split: str | None) -> tuple[Truth, list[str]]:
    """With notes. Of several splits, test is taken unless another is asked for."""
    by_split: dict[str, Truth] = defaultdict(list)
    notes: dict[str, list[str]] = defaultdict(list)
    for path, named in split_files(location):
        file = read_moments(path)
        splits = [moment.split or named or "unnamed" for moment in file.moments]
        for index, moment in enumerate(file.moments):
            by_split[splits[index]].append((file.query_ids.get(index, ""), moment))
        for name in set(splits) if file.dropped or file.clamped else ():
            notes[name].append(
                f"In {path.name}, {file.dropped} rows without a video, a sentence or a span are left out, "
                f"and {file.clamped} are cut to fit their video."
            )
    if not by_split:
        raise ShowtellError(f"{location} holds no query with a true span.")
    chosen = split or ("test" if len(by_split) > 1 else min(by_split))
    if chosen not in by_split:
        splits_held = ", ".join(sorted(by_split))
        raise ShowtellError(f"{location} has no {chosen} split. Choose with --split from: {splits_held}.")
    said = [f"Scoring the {chosen} split of {location}."] if len(by_split) > 1 else []
    return by_split[chosen], said + notes[chosen]


def _answers(
    truth: Truth, predictions: list[Prediction], path: Path
) -> tuple[dict[int, Prediction], list[Prediction]]:
    """By position in the truth, and those left over. TACoS repeats sentences: they are paired in order."""
    by_qid = all(qid for qid, _ in truth) and all(prediction.query.qid for prediction in predictions)
    names = VideoNames({prediction.query.video for prediction in predictions} - {""})
    videos = {name: names.resolve(name) for name in {moment.video for _, moment in truth}}
    waiting = defaultdict(list)
    for index, (qid, moment) in enumerate(truth):
        waiting[qid if by_qid else (videos[moment.video], normalize("NFC", moment.sentence))].append(index)

    answers, surplus = {}, []
    for prediction in predictions:
        place, (qid, video, sentence), _ = prediction
        key = qid if by_qid else (video, normalize("NFC", sentence))
        if key not in waiting:
            surplus.append(prediction)
            continue
        if not waiting[key]:
            raise ShowtellError(
                f"{path}, {place}: {', '.join(filter(None, prediction.query))} has a prediction already. "
                "In a table, a query's guesses need a score column, or ranks that rise from row to row."
            )
        index = waiting[key].pop(0)
        if video and video != videos[expected := truth[index][1].video]:
            raise ShowtellError(f"{path}, {place}: qid {qid} is about {expected} in the truth, not {video}.")
        answers[index] = prediction
    return answers, surplus
