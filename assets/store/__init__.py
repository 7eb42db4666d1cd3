"""Where results are kept. Every path goes through fsspec, and nothing relies on renaming."""
