"""Grows a copy of a finished project into a large library, without the videos, for timing search.

A simulated video is real ones end to end. Each sentence's vector, and the features of each few seconds, are
moved by a share of the difference between two other real ones. So they keep the real mean, directions of
variance and link between word and picture, and no two are alike.
"""

import dataclasses
import shutil
from functools import cached_property

import numpy as np
import pyarrow as pa

from showtell.assets.graph import stage_named
from showtell.assets.project import Project
from showtell.assets.search import moment_index, narration_index
from showtell.assets.search.moments import MomentSearch
from showtell.assets.search.segments import refresh_index
from showtell.assets.search.sight import SIGHT
from showtell.assets.stage import Outcome, Stage, Summary
from showtell.assets.step import RunOptions
from showtell.assets.store.keys import digest
from showtell.assets.store.state import Entry
from showtell.assets.store.vectors import write_vectors
from showtell.assets.update import update
from showtell.assets.videos.library import FILES, FILES_SCHEMA, SCHEMA
from showtell.models.grounding.retriever import unit
from showtell.models.grounding.timeline import Features, Timeline

VIDEO_S, SCENE_S, SPREAD, BLOCK_ROWS = 900, 5, 0.4, 256


class Simulated(Stage):
    def run(self, step):
        return self.work(step)


class Library:
    def __init__(self, source, folder):
        if not folder.exists():
            shutil.copytree(source, folder)
        search = MomentSearch(Project.open(source))
        search.load()
        self.folder, self.real = folder, search.snapshot
        self.durations_s = {video: row["duration_s"] for video, row in self.real.videos.items()}
        self.said = {video: self.real.said.vectors(video) for video in self.real.said.videos}
        [self.kind] = self.real.features
        self.seen = {video: self.real.stored_features(video, 0, np.inf)[0] for video in self.real.seen.videos}
        self.seen = {
            video: Features(f.times_s, f.vectors.astype(np.float32)) for video, f in self.seen.items()
        }

    @cached_property
    def pools(self):
        return np.concatenate(list(self.said.values())), np.concatenate(
            [f.vectors for f in self.seen.values()]
        )

    def script(self, video):
        """The real videos that it is made of, each with the second at which it begins; and its duration."""
        rng, names, parts, clock_s = np.random.default_rng(int(video)), sorted(self.seen), [], 0.0
        while clock_s < VIDEO_S:
            parts.append((name := names[rng.integers(len(names))], clock_s))
            clock_s += self.durations_s[name]
        return parts, clock_s

    def moves(self, video, which, count):
        pool = self.pools[which]
        one, other = np.random.default_rng([int(video), which]).integers(len(pool), size=(2, count))
        return SPREAD * (pool[one] - pool[other])

    def features(self, video):
        parts, _ = self.script(video)
        times_s = np.concatenate([self.seen[name].times_s + start_s for name, start_s in parts])
        scenes = (times_s // SCENE_S).astype(int)
        vectors = np.concatenate([self.seen[name].vectors for name, _ in parts])
        return Features(times_s, vectors + self.moves(video, 1, scenes[-1] + 1)[scenes])

    def write_features(self, video, result):
        features = self.features(video)
        blocks = (slice(first, first + BLOCK_ROWS) for first in range(0, len(features.times_s), BLOCK_ROWS))
        rows = (({"time_s": features.times_s[block]}, features.vectors[block]) for block in blocks)
        write_vectors(result, {"time_s": pa.float64()}, rows)

    def write_said(self, video, result):
        parts = [(name, start_s) for name, start_s in self.script(video)[0] if name in self.said]
        rows = pa.concat_tables([self.real.said.rows(name) for name, _ in parts])
        shifts_s = np.concatenate([np.full(len(self.said[name]), start_s) for name, start_s in parts])
        columns = {time: rows[time].to_numpy() + shifts_s for time in ("start_s", "end_s")}
        vectors = np.concatenate([self.said[name] for name, _ in parts]) + self.moves(video, 0, len(rows))
        block = columns | {"text": rows["text"], "tokens": rows["tokens"]}, unit(vectors)
        return {"vectors": write_vectors(result, narration_index.COLUMNS, [block])}

    def write_seen(self, video, result):
        timeline = Timeline([self.features(video)], self.script(video)[1])
        return moment_index.write_windows(result, self.real.eyes.retriever.windows(timeline))

    def update(self, asset, work):
        stage = dataclasses.replace(stage_named(asset), work=work, scans=lambda settings: True)
        return update(Project.open(self.folder), Simulated(**vars(stage)), RunOptions())[1]

    def grow_to(self, count):
        """Gives the tallies of the two indexes. Features are left for `write_features`."""
        keys = {str(number): digest(number) for number in range(count)}
        manifest = {video: Entry(key, None, {}) for video, key in keys.items()}

        def list_videos(state):
            rows = [{"id": v, "video": f"{v}.mp4", "duration_s": self.script(v)[1]} for v in keys]
            state.write_rows(rows, SCHEMA)
            state.write_rows(
                ({"path": f"{v}.mp4", "id": v, "is_video": True} for v in keys), FILES_SCHEMA, FILES
            )
            return Summary()

        def name_model(state):
            state.write_json(narration_index.MODEL, self.real.model.model_dump())
            return Summary()

        def index_said(step):
            return Outcome(refresh_index(step, keys, self.write_said, narration_index.PACKING), name_model)

        def index_seen(step):
            step.pin(step.settings.search.sentence_model)
            made = refresh_index(step, keys, self.write_seen, moment_index.PACKING)
            return Outcome(made | {SIGHT: step.previous.manifest[SIGHT]}, lambda _: Summary())

        self.update("videos", lambda step: Outcome(manifest, list_videos))
        self.update(self.kind, lambda step: Outcome(manifest, lambda _: Summary()))
        return [self.update("narration_index", index_said), self.update("moment_index", index_seen)]
