"""A small generated project whose right answers are known."""
