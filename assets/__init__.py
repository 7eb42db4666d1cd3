"""The stages of the pipeline, and the store that holds their results."""
