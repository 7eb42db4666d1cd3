"""Both searches, answering in rows that the page can draw."""

from collections.abc import Mapping
from dataclasses import asdict
from threading import Lock

from showtell.assets.errors import ShowtellError
from showtell.assets.objects.finder import Label
from showtell.assets.objects.search import ObjectSearch
from showtell.assets.project import Project
from showtell.assets.search.moments import MomentSearch
from showtell.assets.store.folder import Row
from showtell.pipelines.search_page.library import Library

OPERANDS = ("like", "minus", "plus")
SUGGESTIONS, DESCRIPTIONS = 12, 5


class Searches:
    def __init__(self, project: Project) -> None:
        self.moments, self.objects = MomentSearch(project), ObjectSearch(project)
        self.turn = Lock()  # any query may load a model, and transformers cannot load two at once

    def load(self) -> list[str]:
        """So that the first query is as quick as the rest. Says which search cannot be used, and why."""
        lacks = []
        for load in (self.moments.load, self.objects.current):
            try:
                load()
            except ShowtellError as error:
                lacks.append(str(error))
        return lacks

    def find_moments(self, library: Library, text: str, top: int, video: str | None) -> Row:
        with self.turn:
            found = self.moments.find(text, top, video) if text else []
            notes = self.moments.notes()
        return {
            "results": [asdict(m) | library.about(m.video_id) for m in found if m.video_id in library.videos],
            "notes": notes + library.gaps_in("narration_index"),
        }

    def find_objects(
        self, library: Library, text: str, chosen: Mapping[str, str], top: int, video: str | None
    ) -> Row:
        """`chosen` gives ids for some of the `OPERANDS`. Words go before them."""
        with self.turn:
            indexed = self.objects.current()
            if text:
                found = indexed.find(text, top, video)
            elif chosen.keys() == set(OPERANDS):
                found = indexed.analogy(chosen["like"], chosen["minus"], chosen["plus"], top, video)
            elif "like" in chosen:
                found = indexed.like(chosen["like"], top, video)
            else:
                found = []
            operands = {role: indexed.as_found(indexed.row_of(each), 1) for role, each in chosen.items()}
        tuples = [str(Label(noun, context, 0)) for noun, context in indexed.finder.tuples]

        # A video may have arrived since `library` was read.
        rows = {
            each.id: asdict(each) | library.about(each.video_id) | {"labels": named(each.labels)}
            for each in (*operands.values(), *found)
            if each.video_id in library.videos
        }
        return {
            "results": [rows[each.id] for each in found if each.id in rows],
            "chosen": {role: rows[each.id] for role, each in operands.items() if each.id in rows},
            "suggestions": tuples[:: -(-len(tuples) // SUGGESTIONS)],
            "notes": (indexed.notes(text) if text else []) + library.gaps_in("object_index"),
        }

    def describe(self, object_id: str) -> Row:
        with self.turn:
            return {"labels": named(self.objects.current().describe(object_id, DESCRIPTIONS))}


def named(labels: tuple[Label, ...]) -> list[Row]:
    return [{"text": str(label), "score": label.score} for label in labels]
