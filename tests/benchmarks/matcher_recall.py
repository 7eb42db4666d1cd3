"""The matcher's recall of the objects that people marked in YouCook2's speech, beside exact matching.

python tests/benchmarks/matcher_recall.py ANNOTATIONS [--misses]

ANNOTATIONS holds youcook2/speech_sentences.csv (marked by Xu et al.) and epic/EPIC_noun_classes.csv.
"""

import argparse
import csv
import re
from collections import Counter
from pathlib import Path

from lemminflect import getInflection

from showtell.assets.annotations.nouns import read_noun_classes
from showtell.assets.narration_matches.matcher import Matcher
from showtell.assets.narration_matches.vocabulary import build_vocabulary

OBJECTS = "Object(directly related with Verb)"


def spellings(vocabulary):
    """Each name and its plural, with its label. The truth is built from these, without the matcher."""
    labels = {name: label for label, names in vocabulary.items() for name in names}
    for name, label in list(labels.items()):
        *modifiers, head = name.split()
        for plural in (*getInflection(head, "NNS"), head + "s"):
            labels.setdefault(" ".join((*modifiers, plural)), label)
    return labels


def marked_labels(cell, labels):
    """A marked object is in the vocabulary when it ends in a name: "extra virgin olive oil" is oil."""
    found = set()
    for marked in re.split(r"[;,]|\band\b", cell.lower()):
        words = re.findall(r"[a-z]+", marked)
        endings = (" ".join(words[start:]) for start in range(len(words)))
        found.add(next((labels[ending] for ending in endings if ending in labels), None))
    return found - {None}


def exact(sentence, labels):
    words = re.findall(r"[a-z]+", sentence.lower())
    runs = (" ".join(words[start : start + size]) for start in range(len(words)) for size in (1, 2, 3))
    return {labels[run] for run in runs if run in labels}


def measure(rows, vocabulary, show_misses=False):
    matcher, labels = Matcher(vocabulary), spellings(vocabulary)
    own_names = {names[0]: label for label, names in vocabulary.items()}
    counts = Counter()
    for row in rows:
        sentence = re.sub(r" (n't|'\w+)", r"\1", row["Sentence"])  # the file has "we 're"
        truth = marked_labels(row[OBJECTS], labels)
        # People also marked objects that the sentence calls "it", which no matcher of words can find.
        spoken = truth & exact(sentence, labels)
        counts.update(marked=len(truth), spoken=len(spoken))
        matched = {mention.label for mention in matcher.find(sentence.split())}
        for method, found in (("exact", exact(sentence, own_names)), ("matcher", matched)):
            counts.update({method: len(truth & found), f"{method}, spoken": len(spoken & found)})
        if show_misses and spoken - matched:
            print(sorted(spoken - matched), sentence)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--misses", action="store_true", help="print the sentences with a missed object")
    arguments = parser.parse_args()
    nouns = read_noun_classes(arguments.annotations / "epic/EPIC_noun_classes.csv")
    with (arguments.annotations / "youcook2/speech_sentences.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    counts = measure(rows, build_vocabulary([noun.label for noun in nouns], nouns), arguments.misses)
    print(f"{len(rows)} sentences; {counts['marked']} objects in the vocabulary, {counts['spoken']} spoken")
    for method in ("exact", "matcher"):
        of_all, of_spoken = counts[method] / counts["marked"], counts[f"{method}, spoken"] / counts["spoken"]
        print(f"{method:8} recall {of_all:.1%} of all, {of_spoken:.1%} of the spoken")


if __name__ == "__main__":
    main()
