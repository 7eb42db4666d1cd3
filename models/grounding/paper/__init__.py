"""The model of the paper, with its ablations and its baseline MSAT."""
