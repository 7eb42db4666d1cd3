"""Hands a stage's videos to workers, one at a time each, so that a worker's death points at one video."""

from collections import deque
from collections.abc import Generator, Iterator, Mapping
from itertools import batched, chain, islice

import ray
from ray.exceptions import RayError

from showtell.assets.cluster.crew import DEATHS, Actor, Crew, answer
from showtell.assets.cluster.trial import CONTROLS, KILLER, Trial
from showtell.assets.cluster.worker import Done, Snapshot
from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.provenance import source_hash
from showtell.assets.store.state import Entry, Manifest

ROUND = 50_000  # videos. Each round has new workers, as many as the cluster then holds.
MAX_SUSPECTS = 8  # then they are looked into at once, since the machines may be at fault
MAX_FAILED_STARTS = 3  # in a row, for each worker
PATIENCE_S = 60.0


def refuse(video: str, result: Folder) -> Facts:
    raise BadFile(KILLER)


def on_cluster(step: Step, pending: Mapping[str, str], stored: Manifest) -> Generator[Entry]:
    """`pending` gives a video for each key. Yields their entries, in any order."""
    sound = list(islice((video for video, entry in stored.items() if entry.reason is None), CONTROLS))
    try:
        for group in batched(pending, ROUND):
            work = Round(step, {pending[key]: key for key in group}, sound)
            try:
                yield from work.entries()
            finally:
                work.crew.dismiss()
            sound = list(work.sound)
    except RayError as error:
        if isinstance(error, ray.exceptions.RayTaskError):  # a fault of the code, whose traceback is of use
            raise
        raise ShowtellError(f"The Ray cluster failed: {error}") from error


class Round:
    def __init__(self, step: Step, keys: dict[str, str], sound: list[str]) -> None:
        self.step, self.keys, self.queue = step, keys, deque(keys)
        self.sound = deque(sound, maxlen=CONTROLS)  # videos that are known to come out
        self.lost_once, self.suspects = set[str](), list[str]()
        self.ran_model = set[str]()  # the nodes on which a video came out of the stage's model
        self.load_seconds = 0.0
        inputs = {name: state.reference for name, state in step.inputs.items()}
        videos = frozenset([*keys, *sound])
        self.crew = Crew(
            Snapshot(step.project.folder, step.settings, source_hash(), step.stage, inputs, videos)
        )

    def entries(self) -> Iterator[Entry]:
        while self.queue:
            yield from self.share_out()
            self.crew.dismiss()
            while self.suspects:
                video = self.suspects.pop()
                controls = list(islice(chain(self.sound, reversed(self.queue)), CONTROLS))
                trial = Trial(self.crew, self.step.videos[video].file.path, controls, self.ran_model)
                if done := trial.hold(video, self.keys[video]):
                    yield self.accept(video, done, trial.node)
                else:
                    yield self.step.refresher({}).compute(video, self.keys[video], refuse)

    def share_out(self) -> Iterator[Entry]:
        """Until each video is done or has lost two workers, or there are too many such."""
        size, failed_starts = min(self.crew.size, len(self.queue)), 0
        starting: dict[ray.ObjectRef, Actor] = {}
        idle: list[tuple[Actor, str]] = []  # each with its node
        busy: dict[ray.ObjectRef, tuple[Actor, str, str]] = {}  # and its video
        while (more := self.queue and len(self.suspects) < MAX_SUSPECTS) or busy:
            while more and len(starting) + len(idle) + len(busy) < size:
                worker, ready = self.crew.hire()
                starting[ready] = worker
            while more and self.queue and idle:
                (worker, node), video = idle.pop(), self.queue.popleft()
                busy[worker.compute.remote(video, self.keys[video])] = worker, node, video

            answered, _ = ray.wait([*busy, *starting], timeout=PATIENCE_S)
            if not answered and not busy:
                self.step.tell("waiting for the cluster to start a worker.")
            elif answered and answered[0] in starting:
                worker = starting.pop(answered[0])
                try:
                    idle.append((worker, answer(answered[0])))
                    failed_starts = 0
                except DEATHS as error:
                    if (failed_starts := failed_starts + 1) >= MAX_FAILED_STARTS * size:
                        raise ShowtellError(f"The cluster's workers die as they start: {error}") from error
            elif answered:
                worker, node, video = busy.pop(answered[0])
                try:
                    done = answer(answered[0])
                except DEATHS:
                    ray.kill(worker)  # it may only be out of reach
                    self.note_loss(video)
                else:
                    idle.append((worker, node))
                    yield self.accept(video, done, node)

    def note_loss(self, video: str) -> None:
        self.step.tell(f"a worker died at {self.step.videos[video].file.path}, which is tried again.")
        if video in self.lost_once:
            self.suspects.append(video)
        else:
            self.lost_once.add(video)
            self.queue.appendleft(video)

    def accept(self, video: str, done: Done, node: str) -> Entry:
        self.step.checked.now |= done.seen
        self.step.models |= done.models
        # Workers load side by side, so the longest counts.
        self.step.tally.load_seconds += max(0.0, done.load_seconds - self.load_seconds)
        self.load_seconds = max(self.load_seconds, done.load_seconds)
        if done.entry.reason is None:
            self.sound.append(video)
            self.ran_model.update([node] if done.ran_model else [])
        return done.entry
