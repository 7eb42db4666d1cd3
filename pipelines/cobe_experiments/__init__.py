"""The experiments of the COBE paper, as one job."""
