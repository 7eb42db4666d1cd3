"""A JPEG for each second of each video."""
