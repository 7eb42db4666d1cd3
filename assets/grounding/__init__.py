"""The grounding model's shards, checkpoint and report."""
