"""Reads anyone's guesses at moments: JSON lines, a JSON list, or a table with a row for each guess."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from showtell.assets.annotations.documents import is_json, load_json, numbered_lines, read_document, reading
from showtell.assets.annotations.moments import MOMENT_COLUMNS
from showtell.assets.annotations.tables import read_rows, whole_number
from showtell.assets.annotations.times import parse_seconds

_KEYS = {  # a report's own name for each, then QVHighlights'
    "guesses": ("guesses", "pred_relevant_windows", "spans"),
    "video": ("video", "vid", "video_id"),
    "sentence": ("sentence", "query"),
}
_TIMES = {name: MOMENT_COLUMNS[name] for name in ("start", "end")}
_OTHER_COLUMNS = {name: MOMENT_COLUMNS[name] for name in ("video", "sentence")} | {
    "qid": ("query_id",),
    "rank": (),
    "score": ("confidence",),
}


class Query(NamedTuple):
    """What a file does not give is empty."""

    qid: str
    video: str
    sentence: str


class Prediction(NamedTuple):
    place: str
    query: Query
    guesses: list[list[float]]  # best first: start and end in seconds, and perhaps a score


def read_predictions(path: Path) -> list[Prediction]:
    text = read_document(path)
    if text.lstrip().startswith("["):
        rows = [(f"row {number}", row) for number, row in enumerate(load_json(path, text), 1)]
    elif is_json(path, text):
        rows = []
        for place, line in numbered_lines(text):
            with reading(path, f"{place} (expected a list in square brackets, or one query on each line)"):
                rows.append((place, json.loads(line)))
    else:
        return _table(path, text)
    return [_from_json(path, place, row) for place, row in rows]


def _from_json(path: Path, place: str, row: Any) -> Prediction:
    with reading(path, place):
        if not isinstance(row, dict):
            raise ValueError("expected an object with video, sentence and guesses")
        given = {name: next((row[key] for key in keys if key in row), None) for name, keys in _KEYS.items()}
        if not isinstance(given["guesses"], list):
            raise ValueError(f"no list of {' or '.join(_KEYS['guesses'])}. Are these predictions?")
        guesses = [_guess(span) for span in given["guesses"]]
        if len({len(guess) for guess in guesses}) > 1:
            raise ValueError("some guesses have a score and some have none")
        return Prediction(place, _query(row.get("qid"), given["video"], given["sentence"]), guesses)


def _table(path: Path, text: str) -> list[Prediction]:
    """A rank or a score gathers a query's rows. A rank that does not rise begins another prediction."""
    found: list[Prediction] = []
    latest: dict[Query, Prediction] = {}
    last_ranks: dict[Query, int] = {}
    for place, cells, separator in read_rows(path, text, _TIMES, _OTHER_COLUMNS):
        with reading(path, place):
            query = _query(cells.get("qid"), cells.get("video"), cells.get("sentence"))
            guess = [parse_seconds(cells[name], separator == ",") for name in _TIMES]
            if "rank" in cells:
                rank = whole_number(cells, "rank")
                begins, last_ranks[query] = rank <= last_ranks.get(query, rank), rank
            elif "score" in cells:
                guess.append(float(cells["score"].replace(",", ".")))
                begins = query not in latest
            else:
                begins = True
            if begins:
                latest[query] = Prediction(place, query, [])
                found.append(latest[query])
            latest[query].guesses.append(_guess(guess))
    for prediction in found:
        prediction.guesses.sort(key=lambda guess: guess[2:], reverse=True)  # without scores, the order stays
    return found


def _query(*parts: object) -> Query:
    qid, video, sentence = ("" if part is None else str(part).strip() for part in parts)
    if not (qid or (video and sentence)):
        raise ValueError("expected a video and a sentence, or a qid, to say which query this answers")
    return Query(qid, video, " ".join(sentence.split()))


def _guess(span: Any) -> list[float]:
    if not isinstance(span, list) or len(span) not in (2, 3):
        raise ValueError(f"a guess is [start, end] or [start, end, score], not {span!r}")
    if not all(type(number) in (int, float) and math.isfinite(number) for number in span):
        raise ValueError(f"the guess {span} is not all numbers")
    if span[1] < span[0]:
        raise ValueError(f"the guess {span} ends before it starts")
    return span
