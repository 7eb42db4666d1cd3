"""Import this before detectron2. It and fvcore load with `torch.jit.script`, which torch no longer has."""

import warnings
from unittest.mock import patch

import torch

# What they would compile is plain Python, which gives the same results as it is.
with patch.object(torch.jit, "script", lambda code: code, create=True):
    import detectron2.modeling  # noqa: F401

# About a call inside detectron2, which users can do nothing about.
warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")
