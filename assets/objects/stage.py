from showtell.assets.stage import Stage

object_index = Stage(
    name="object_index",
    group="search",
    description="The promoted COBE checkpoint's vector for each object, which `showtell objects` reads.",
    work="objects.index:build",
    needs=("videos", "frames"),
    serves="cobe",
    watches=("search.objects",),
    off=lambda settings: None if settings.search.objects else "Set search.objects = true.",
    cost=(6.5, 65_000),
)
