"""The pseudo-boxes by class, a page at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from showtell.assets.store.folder import Row
from showtell.pipelines.search_page.library import Library, NotFound

PAGE_BOXES = 24
WORDS_BEFORE, WORDS_AFTER = 4, 16  # the class's name, which must fall within a caption's two lines


class PseudoLabels:
    def __init__(self, library: Library) -> None:
        if not (state := library.state("pseudo_boxes")):
            raise NotFound("There are no pseudo-labels yet. `showtell run --select pseudo_boxes` makes them.")
        self.library, self.state, self.notes = library, state, state.record.notes
        self.counts: dict[str, dict[str, int]] = defaultdict(dict)  # by class, then by video
        for video, entry in state.finished.items():
            if video in library.videos:
                if (classes := entry.facts.get("classes")) is not None:
                    counts = {label: boxes for label, (boxes, _) in classes.items() if boxes}
                else:  # 0.1.0 did not count them
                    counts = Counter(row["label"] for row in self.boxes_in(video))
                for label, boxes in counts.items():
                    self.counts[label][video] = boxes

    def boxes_in(self, video: str) -> list[Row]:
        return self.library.store.result_of(self.state, video).read_rows()

    def classes(self) -> list[Row]:
        """The commonest first."""
        rows: list[Row] = [
            {"label": label, "boxes": sum(counts.values()), "videos": len(counts)}
            for label, counts in self.counts.items()
        ]
        return sorted(rows, key=lambda row: (-row["boxes"], row["label"]))

    def page(self, label: str, number: int) -> list[Row]:
        """Pages count from 1."""
        if label not in self.counts:
            raise NotFound(f"No pseudo-box has the class {label}.")
        store, first = self.library.store, (number - 1) * PAGE_BOXES
        chosen = list(islice(in_turn(self.counts[label]), first, first + PAGE_BOXES))
        videos, spoken = {video for video, _ in chosen}, store.ancestry([self.state])["narration_matches"]
        boxes = {video: [row for row in self.boxes_in(video) if row["label"] == label] for video in videos}
        matches = {video: store.result_of(spoken, video).read_rows() for video in videos}
        rows = ((video, boxes[video][place]) for video, place in chosen)
        return [
            self.library.about(video) | row | {"sentence": around_name(matches[video][row["match"]])}
            for video, row in rows
        ]


@lru_cache(maxsize=1)
def pseudo_labels_of(library: Library) -> PseudoLabels:
    return PseudoLabels(library)


def in_turn(counts: dict[str, int]) -> Iterator[tuple[str, int]]:
    """Each video's first box, then each one's second, so that no one video fills a page."""
    place = 0
    while counts := {video: count for video, count in counts.items() if count > place}:
        yield from ((video, place) for video in counts)
        place += 1


def around_name(match: Row) -> list[str]:
    """What is said before the class's name, the name, and what is said after."""
    words, first, end = match["sentence"], match["first"], match["last"] + 1
    parts = words[max(0, first - WORDS_BEFORE) : first], words[first:end], words[end : end + WORDS_AFTER]
    return [" ".join(part) for part in parts]
