"""Joins ready-made features with their annotations: which videos are usable, and in which split."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from showtell.assets.annotations.durations import duration_files, read_durations
from showtell.assets.annotations.moment_file import Moment
from showtell.assets.annotations.video_names import VideoNames
from showtell.assets.errors import ShowtellError
from showtell.assets.grounding.feature_catalogue import Inspected, inspect, read_catalogue
from showtell.assets.grounding.feature_files import Source
from showtell.assets.stage import Summary
from showtell.assets.step import Step
from showtell.assets.store.ledger import Ledger
from showtell.assets.supervision import agreed_splits, moment_annotations
from showtell.assets.videos.splits import assign_splits, hold_out_val

DURATION_TOLERANCE = 0.02  # files round durations differently
NO_DURATION = (
    "the annotations give no duration to spread its features over: "
    "put a durations.csv with the columns video and duration beside them"
)


@dataclass(frozen=True)
class FeatureVideo:
    features: Inspected
    split: str
    duration_s: float
    moments: list[Moment]


class FeatureVideos:
    def __init__(self, step: Step, sources: Mapping[str, Source]) -> None:
        self.step, self.sources = step, sources
        location = step.settings.grounding.annotations
        self.annotations = moment_annotations(step.project, location, {name: name for name in sources})
        self.notes: list[str] = []
        self.catalogue = self.inspect_annotated()
        self.set_aside = {name: seen.fault for name, seen in self.catalogue.items() if seen.fault}
        self.width = self.keep_one_width()
        self.durations_s = self.keep_known_durations()
        copies = self.copies()
        if not copies:
            raise ShowtellError(self.why_nothing_is_usable())
        splits = self.assign(copies)
        self.usable = {video: self.join(video, names, splits[video]) for video, names in copies.items()}

    def inspect_annotated(self) -> dict[str, Inspected]:
        known, options = read_catalogue(self.step.previous), self.step.options
        names = sorted({*self.annotations.by_video, *self.annotations.unknown})
        names = sorted({*names[: options.limit], *known.keys() & names})  # a limit never removes a video
        found = {}
        for name in names:
            if name not in self.sources:
                found[name] = Inspected(name, fault="grounding.feature_files has no features by this name")
            elif (old := known.get(name)) and old.stamp == self.sources[name].stamp:
                found |= {} if old.fault and options.retry_failed else {name: old}
        unread = [name for name in names if name not in found]
        found |= {name: inspect(name, self.sources[name]) for name in self.step.track(unread, len(unread))}
        return {name: found[name] for name in names}

    def copies(self) -> dict[str, list[str]]:
        """By content id, the names that are not set aside so far."""
        names = defaultdict(list)
        for name, seen in self.catalogue.items():
            if name not in self.set_aside:
                names[seen.id].append(name)
        return names

    def keep_one_width(self) -> int:
        widths = {name: seen.width for name, seen in self.catalogue.items() if not seen.fault}
        counts = Counter(widths.values())
        usual = max(counts, key=counts.__getitem__, default=0)
        for name, width in widths.items():
            if width != usual:
                self.set_aside[name] = f"its features are {width} wide, and most are {usual} wide"
        return usual

    def keep_known_durations(self) -> dict[str, float]:
        """By content id. The last moment's end is no stand-in: it would shift every row in time."""
        files = duration_files(self.step.project.path(self.step.settings.grounding.annotations))
        self.annotations.skipped = sorted({*self.annotations.skipped} - {path.name for path in files})
        listed = {self.annotations.names.resolve(name): s for name, s in read_durations(files).items()}
        durations_s = {}
        for video, names in self.copies().items():
            given = (m.duration_s or listed.get(n) for n in names for m in self.annotations.by_video[n])
            stated = sorted(filter(None, given))
            if not stated:
                self.set_aside |= dict.fromkeys(names, NO_DURATION)
            elif stated[-1] > stated[0] * (1 + DURATION_TOLERANCE):
                reason = (
                    f"its features, or a copy, are said to last both {stated[0]:g} s and {stated[-1]:g} s"
                )
                self.set_aside |= dict.fromkeys(names, reason)
            else:
                durations_s[video] = stated[-1]
        return durations_s

    def why_nothing_is_usable(self) -> str:
        if not self.set_aside:
            return "grounding.annotations holds no usable moment."
        if not self.annotations.by_video:
            return (
                f"No annotated video has features: grounding.annotations has names like {min(self.set_aside)}"
                f", and grounding.feature_files has names like {min(self.sources)}."
            )
        name = min(self.set_aside, key=lambda name: name not in self.sources)
        return (
            f"None of the {len(self.set_aside)} annotated videos is usable. {name}: {self.set_aside[name]}."
        )

    def assign(self, copies: Mapping[str, list[str]]) -> dict[str, str]:
        ids = {name: video for video, names in copies.items() for name in names}
        claims = agreed_splits([claim for claim in self.annotations.claims if claim[0] in ids], ids)
        settings, lacks_val = self.step.settings.split, "val" not in self.annotations.covers
        with self.step.project.lock("ledger"):
            ledger = Ledger(self.step.store).require(
                self.step.previous.finished if self.step.previous else []
            )
            paths = self.with_former_names(copies, ledger)
            held = hold_out_val(ledger, paths, claims, settings) if lacks_val else set()
            splits = assign_splits(ledger, paths, claims | dict.fromkeys(held, "val"), settings)
        if lacks_val:
            self.notes.append(
                f"The annotations have no usable val file, so {len(held)} of their "
                f"{Counter(claims.values())['train']} training videos are held out as val (split.val)."
            )
        return splits

    def with_former_names(self, copies: Mapping[str, list[str]], ledger: Ledger) -> dict[str, list[str]]:
        """So that the features named leek inherit the split of the video leek.mp4, or of v_leek."""
        recorded = {subject.removeprefix("path:") for subject in ledger.splits if subject.startswith("path:")}
        former = VideoNames(recorded - self.sources.keys())
        return {
            video: names + [old for name in names if name not in recorded for old in former.matches(name)]
            for video, names in copies.items()
        }

    def join(self, video: str, names: list[str], split: str) -> FeatureVideo:
        """Copies become one video with all of their queries."""
        by_video, duration_s = self.annotations.by_video, self.durations_s[video]
        by_video[video] = [moment for name in names for moment in by_video.pop(name)]
        moments = self.annotations.fit(video, duration_s)
        return FeatureVideo(self.catalogue[names[0]], split, duration_s, moments)

    def summary(self) -> Summary:
        summary = self.annotations.summary()
        used = sum(len(video.moments) for video in self.usable.values())
        copies = len(self.catalogue) - len(self.set_aside) - len(self.usable)
        counts = {"annotations used": used, "feature width": self.width, "copies merged": copies}
        return Summary(summary.metadata | counts, summary.notes + self.notes)
