"""A model that keeps full time resolution, and encodes a video once for all queries."""
