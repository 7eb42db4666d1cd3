"""How often `showtell find` is right, beside keyword search (BM25 over the same sentences).

    python -m tests.benchmarks.find_quality kitchen PROJECT   # a finished project of the kitchen videos
    python -m tests.benchmarks.find_quality tuning PROJECT    # the same, with the queries to choose by
    python -m tests.benchmarks.find_quality demo PROJECT      # a finished demo

A moment is a hit if its middle lies within a true span. The kitchen queries are model-labelled.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from showtell.assets.project import Project
from showtell.assets.search.moments import MomentSearch
from showtell.assets.search.ranking import Moment
from showtell.models.text_encoders import plain_words
from showtell.pipelines.environment import prepare_environment

QUERIES = Path(__file__).with_name("kitchen_queries.jsonl")
TUNING_QUERIES = QUERIES.with_name("kitchen_tuning_queries.jsonl")
K1, B = 1.2, 0.75


def lemmas(text):
    import lemminflect

    return [next(iter(lemminflect.getAllLemmas(word).values()), [word])[0] for word in plain_words(text)]


class Keywords:
    def __init__(self, snapshot):
        self.sentences = [
            Moment(snapshot.videos[video]["video"], **row, score=0, said=0, seen=0, video_id=video)
            for video in snapshot.said.videos
            for row in snapshot.said.rows(video).drop_columns("tokens").to_pylist()
        ]
        self.counts = [Counter(lemmas(sentence.text)) for sentence in self.sentences]
        lengths = np.array([counts.total() for counts in self.counts])
        self.damping = K1 * (1 - B + B * lengths / lengths.mean())

    def find(self, text, count):
        scores = np.zeros(len(self.counts))
        for word in lemmas(text):
            times = np.array([counts[word] for counts in self.counts])
            holders = np.count_nonzero(times)
            scores += (
                np.log(1 + (len(times) - holders + 0.5) / (holders + 0.5)) * times / (times + self.damping)
            )
        return [self.sentences[n] for n in np.argsort(-scores, kind="stable")[:count] if scores[n]]


def is_hit(moment, answer):
    middle_s = (moment.start_s + moment.end_s) / 2
    return moment.video == answer["video"] and answer["start_s"] <= middle_s <= answer["end_s"]


def first_hit(moments, answers):
    ranks = (n for n, moment in enumerate(moments, 1) if any(is_hit(moment, each) for each in answers))
    return next(ranks, np.inf)


def kitchen(folder, searches, file=QUERIES):
    queries = [json.loads(line) for line in file.read_text().splitlines()]
    for name, search in searches.items():
        ranks = np.array([first_hit(search.find(query["query"], 10), query["answers"]) for query in queries])
        print(f"{name}: top 1 {sum(ranks <= 1)}, top 5 {sum(ranks <= 5)}, of {len(ranks)}")
        print("  missed:", [query["query"] for query, rank in zip(queries, ranks, strict=True) if rank > 5])


def tuning(folder, searches):
    kitchen(folder, searches, TUNING_QUERIES)


def demo(folder, searches):
    """Each "<verb> the <noun>" is asked of the whole library, and judged on the test videos' true acts."""
    acts = {}
    for name, video in json.loads((folder / "truth/moments/test.json").read_text()).items():
        for (start_s, end_s), sentence in zip(video["timestamps"], video["sentences"], strict=True):
            verb, *_, noun = sentence.split()
            act = {"video": f"{name}.mp4", "start_s": start_s, "end_s": end_s}
            said = (plain_words(s.text) for s in searches["keywords"].sentences if s.video == act["video"])
            act["mentioned"] = any({verb, noun} <= set(words) for words in said)
            acts.setdefault(f"{verb} the {noun}", []).append(act)
    tested = {act["video"] for some in acts.values() for act in some}
    for name, search in searches.items():
        among, within = {True: [], False: []}, {True: [], False: []}
        for text, answers in acts.items():
            found = [moment for moment in search.find(text, 100) if moment.video in tested]
            for act in answers:
                among[act["mentioned"]].append(first_hit(found, [act]) <= len(answers))
                if name == "find":
                    within[act["mentioned"]].append(first_hit(search.find(text, 1, act["video"]), [act]) == 1)
        for mentioned in (True, False):
            print(
                f"{name}, {len(among[mentioned])} acts {'mentioned' if mentioned else 'not mentioned'}: "
                f"{sum(among[mentioned])} among the first n of the test videos' moments, where n are true"
                + (f"; {sum(within[mentioned])} first within their video" if name == "find" else "")
            )


if __name__ == "__main__":
    prepare_environment()
    search = MomentSearch(Project.open(folder := Path(sys.argv[2])))
    search.load()
    print(search.snapshot.trust)
    {"kitchen": kitchen, "tuning": tuning, "demo": demo}[sys.argv[1]](
        folder, {"find": search, "keywords": Keywords(search.snapshot)}
    )
