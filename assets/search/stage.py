from showtell.assets.stage import Stage

narration_index = Stage(
    name="narration_index",
    group="search",
    description="A sentence encoder's vector for each thing that is said, which `showtell find` reads.",
    work="search.narration_index:build",
    needs=("videos", "narration"),
    watches=("search.sentence_model",),
    cost=(0.1, 15_000),
)
