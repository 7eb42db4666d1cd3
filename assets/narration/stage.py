from showtell.assets.stage import Stage

narration = Stage(
    name="narration",
    group="ingest",
    description="Timed words and sentences, from subtitles or else from Whisper.",
    work="narration.extract:extract",
    needs=("videos",),
    watches=("narration",),
    cost=(2.7, 5_000),
)
