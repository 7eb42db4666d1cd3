"""What the benchmarks run on. All that is generated is kept in SHOWTELL_BENCH, and made only once."""

import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.footage import run_ffmpeg

DATA = Path(os.environ.get("SHOWTELL_TEST_DATA", "../shared/data")).resolve()
FOLDER = Path(os.environ.get("SHOWTELL_BENCH", Path(tempfile.gettempdir()) / "showtell-bench")).resolve()
ENCODERS = {"H.264": ("libx264", "-preset", "veryfast"), "AV1": ("libsvtav1", "-preset", "11")}
SOURCE, SOURCE_S = "WKBTiJQ-Z2s.webm", 58  # the kitchen's largest picture with a transcript
# No word of that video matches a class of the detector, so the words are those of one that names two.
WORDS, FIRST_S = "bFIxSh7YDT4.json", 34  # 3 s before one, so that even a short library needs detection


@contextmanager
def making(path):
    """A folder that takes its name only when it is whole."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        (made := Path(scratch) / "made").mkdir()
        yield made
        made.rename(path)


def transcribed():
    return [path.with_suffix(".webm") for path in sorted((DATA / "kitchen").glob("*.json"))]


def kitchen():
    if not (folder := FOLDER / "kitchen").exists():
        with making(folder) as made:
            for video in transcribed():
                shutil.copy(video, made)
                shutil.copy(video.with_suffix(".json"), made)
    return folder


def c3d_weights():
    """At full size, and random, as in the plain recipe: they take as long as trained ones."""
    if not (folder := FOLDER / "c3d").exists():
        from tests.models.test_c3d import save_mmaction2

        with making(folder) as made:
            save_mmaction2(made / "c3d.pth", width=64)
    return folder / "c3d.pth"


@dataclass(frozen=True)
class Library:
    """Consecutive pieces of one cooking video, played in a loop at 30 fps, each with a transcript."""

    count: int
    seconds: int
    height: int
    codec: str

    def __str__(self):
        return f"{self.count} x {self.seconds} s, {self.height}p {self.codec}"

    def folder(self):
        if not (folder := FOLDER / f"{self.count}x{self.seconds}s-{self.height}p-{self.codec}").exists():
            with making(folder) as made:
                written = {}
                for number in range(self.count):
                    path, start_s = made / f"{number:04d}.mp4", (FIRST_S + number * self.seconds) % SOURCE_S
                    if (first := written.setdefault(start_s, path)) == path:
                        self.write_video(path, start_s)
                    else:
                        path.write_bytes(made_distinct(first.read_bytes(), number))
                    self.write_words(path.with_suffix(".json"), start_s)
        return folder

    def write_video(self, path, start_s):
        """One round of the loop is encoded, and the others are copies of it."""
        filters = f"fps=30,trim=end={SOURCE_S},loop=-1:{30 * SOURCE_S},trim=start={start_s}"
        # Turned on its side, the phone's picture has the usual shape.
        filters += f",setpts=PTS-STARTPTS,transpose,scale=-2:{self.height}"
        output = ["-an", "-r", 30, "-t", min(self.seconds, SOURCE_S), "-c:v", *ENCODERS[self.codec]]
        os.environ.setdefault("SVT_LOG", "1")
        run_ffmpeg("-i", DATA / "kitchen" / SOURCE, "-vf", filters, *output, path)
        if self.seconds > SOURCE_S:
            once = path.rename(path.with_stem("once"))
            run_ffmpeg("-stream_loop", -1, "-i", once, "-t", self.seconds, "-c", "copy", path)
            once.unlink()

    def write_words(self, path, start_s):
        segments = json.loads((DATA / "kitchen" / WORDS).read_text())["segments"]
        shifts = range(-start_s, self.seconds, SOURCE_S)
        kept = [
            shifted
            for shift in shifts
            for segment in segments
            if (shifted := shift_segment(segment, shift, self.seconds))
        ]
        path.write_text(json.dumps({"segments": kept}))


def made_distinct(mp4, number):
    """With a box at its end that players pass over, so that it is no copy to showtell."""
    return mp4 + (16).to_bytes(4) + b"free" + number.to_bytes(8)


def shift_segment(segment, shift_s, end_s):
    moved = (word | {part: word[part] + shift_s for part in ("start", "end")} for word in segment["words"])
    if words := [word for word in moved if 0 <= word["start"] < end_s]:
        text = "".join(word["word"] for word in words)
        return {"start": words[0]["start"], "end": words[-1]["end"], "text": text, "words": words}
    return None
