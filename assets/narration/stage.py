from pathlib import Path

from showtell.assets.checks.declared import ENOUGH_NARRATION
from showtell.assets.project import Project
from showtell.assets.source_files import exists
from showtell.assets.stage import Stage


def caption_file(project: Project) -> dict[str, Path]:
    """HowTo100M's captions: the file that the settings name, or else caption.json among the videos."""
    named = project.settings.narration.captions
    path = project.path(named) if named else project.videos.companion("caption.json")
    return {"narration.captions": path} if named or exists(path) else {}


narration = Stage(
    name="narration",
    group="ingest",
    description="Timed words and sentences, from subtitles or else from Whisper.",
    work="narration.extract:extract",
    needs=("videos",),
    watches=("narration",),
    finds=caption_file,
    checks=(ENOUGH_NARRATION,),
    cost=(2.7, 5_000),
)
