"""WebDataset tars by split, with an index."""
