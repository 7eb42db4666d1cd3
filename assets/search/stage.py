from showtell.assets.stage import Stage

narration_index = Stage(
    name="narration_index",
    group="search",
    description="A sentence encoder's vector for each thing that is said, which `showtell find` reads.",
    work="search.narration_index:build",
    needs=("videos", "narration"),
    watches=("search.sentence_model",),
    code_version=2,
    cost=(0.1, 15_000),
)

moment_index = Stage(
    name="moment_index",
    group="search",
    description="A vector for every two seconds of video, to shortlist for the promoted grounding model.",
    work="search.moment_index:build",
    needs=("videos", "frame_features", "c3d_features"),
    serves="grounding",
    watches=("search.sentence_model",),
    cost=(0.01, 6_000),
)
