import os
import pickle
import struct
from collections import OrderedDict

import numpy as np
import pytest
import torch

from showtell.models.detectors.detectron2_files import read_weights

ARRAYS = {
    "plain": np.arange(6, dtype=np.float32).reshape(2, 3) - 0.1,
    "fortran": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "big-endian": np.array([1, 258], ">i4"),
    "empty": np.zeros((0, 2), np.float16),
    "count": np.int64(7),
}


class Call:
    """Pickles as a call of anything."""

    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def read(tmp_path, data):
    (tmp_path / "model.pkl").write_bytes(data)
    return read_weights(tmp_path / "model.pkl")


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("nest", ["model", "blobs", None])
def test_arrays_come_back_as_tensors(tmp_path, protocol, nest):
    weights = OrderedDict(ARRAYS, note="not a weight")
    weights._metadata = {"": {"version": 1}}  # as on a state dict
    found = read(tmp_path, pickle.dumps({nest: weights, "__author__": "a"} if nest else weights, protocol))
    assert {name: t.tolist() for name, t in found.items()} == {n: a.tolist() for n, a in ARRAYS.items()}
    assert (found["plain"].dtype, found["count"].dtype) == (torch.float32, torch.int64)


def test_a_python_2_file_of_the_old_numpy(tmp_path):
    dtype = b"cnumpy\ndtype\nU\x02f4K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    empty = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    array = empty + b"(K\x01K\x02\x85" + dtype + b"\x89U\x08" + struct.pack("<2f", -1.5, 1) + b"tb"
    data = b"\x80\x02}U\x05blobs}U\x07conv1_w" + array + b"ss."
    assert read(tmp_path, data)["conv1_w"].tolist() == [-1.5, 1]


def test_a_pth_file_of_a_training(tmp_path):
    torch.save({"model": {"w": torch.ones(2)}, "iteration": 9}, tmp_path / "model.pth")
    assert read_weights(tmp_path / "model.pth")["w"].tolist() == [1, 1]


@pytest.mark.parametrize("how", ["call", "in an object array", "object pointers", "object field", "pth"])
def test_nothing_but_numbers_is_admitted(tmp_path, how):
    marks = Call(os.mkdir, (str(tmp_path / "ran"),))
    smuggled = {
        "in an object array": np.array([marks], object),
        "object pointers": Call(np.ndarray, ((1,), np.dtype("O"), b"\x01" * 8)),
        "object field": np.zeros(1, [("x", "O")]),
    }
    content = {"model": {"w": np.ones(1), "x": smuggled.get(how, marks)}}
    path = tmp_path / ("model.pth" if how == "pth" else "model.pkl")
    torch.save({"model": {"x": marks}}, path) if how == "pth" else path.write_bytes(pickle.dumps(content))
    with pytest.raises(ValueError, match="plain tensors"):
        read_weights(path)
    assert not (tmp_path / "ran").exists()


def test_a_number_type_cannot_be_flagged_as_objects(tmp_path):
    flagged = Call(np.dtype, ("i8", False, True), (3, "<", None, None, None, -1, -1, 63))
    array = Call(*np.ones(1).__reduce__()[:2], (1, (1,), flagged, False, struct.pack("<q", 5)))
    assert read(tmp_path, pickle.dumps({"w": array}))["w"].tolist() == [5]


@pytest.mark.parametrize(
    "data", [b"", b"<html>Not found</html>", pickle.dumps(ARRAYS)[:-40], pickle.dumps([1])]
)
def test_other_content_is_refused(tmp_path, data):
    with pytest.raises(ValueError):
        read(tmp_path, data)
