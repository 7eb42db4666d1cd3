"""The indexes that search reads, and search itself."""
