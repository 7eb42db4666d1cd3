from showtell.assets.stage import Stage

word_embeddings = Stage(
    name="word_embeddings",
    group="pseudo_labels",
    description="The frozen language model's vector of each matched word, in its sentence.",
    work="word_embeddings.embed:embed",
    needs=("narration_matches",),
    watches=("cobe.language_model",),
    cost=(0.02, 2_000),
)
