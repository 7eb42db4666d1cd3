import io
import os

import pytest
import safetensors.torch
import torch
from torch import nn

from showtell.models.checkpoints import pack, unpack
from tests.models.detectors.test_detectron2_files import Call


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pack(nn.Linear(2, 2), {"format": 99}), "format 99. Upgrade"),
        (pack(nn.Linear(2, 2), {})[:-1], "damaged"),
        (safetensors.torch.save({"w": torch.ones(1)}), "not a showtell checkpoint"),
        (b"<html>Not found</html>", "not a showtell checkpoint"),
        (b"", "not a showtell checkpoint"),
    ],
    ids=["newer", "cut short", "no card", "text", "empty"],
)
def test_what_cannot_be_read_is_refused_with_the_reason(data, words):
    with pytest.raises(ValueError, match=words):
        unpack(data)


def test_a_pickle_is_refused_and_not_run(tmp_path):
    torch.save(Call(os.mkdir, (str(tmp_path / "ran"),)), file := io.BytesIO())
    with pytest.raises(ValueError, match="not a showtell checkpoint"):
        unpack(file.getvalue())
    assert not (tmp_path / "ran").exists()
