import os
import pickle
import struct
from collections import OrderedDict

import numpy as np
import pytest
import torch

from showtell.models.detectors.backbone import IMAGENET_MEAN, IMAGENET_STD, ResNetLevels, architecture_of
from showtell.models.detectors.detectron2_files import read_weights
from showtell.models.options import Pretrained, RcnnShape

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


def zoo_backbone(path, levels):
    """detectron2's own network for the zoo's X-101 detector, with random weights, saved as the zoo does."""
    model_zoo = pytest.importorskip("detectron2.model_zoo", reason="detectron2 comes from conda-forge only")
    from detectron2.layers import ShapeSpec
    from detectron2.modeling import build_resnet_backbone

    config = model_zoo.get_config("COCO-Detection/faster_rcnn_X_101_32x8d_FPN_3x.yaml")
    config.MODEL.RESNETS.OUT_FEATURES = [f"res{level}" for level in levels]
    network = build_resnet_backbone(config, ShapeSpec(channels=3)).eval()
    for buffer in network.buffers():
        buffer.uniform_(0.5, 1)
    weights = {f"backbone.bottom_up.{name}": value.numpy() for name, value in network.state_dict().items()}
    path.write_bytes(pickle.dumps({"model": weights, "__author__": "Detectron2 Model Zoo"}, 2))
    return network, config.MODEL


def normalised(pixels, mean, std):
    return (pixels - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]


@torch.no_grad()
def test_a_coco_detectors_backbone_gives_detectron2s_own_features(tmp_path, levels=(2, 3)):
    theirs, config = zoo_backbone(tmp_path / "model_final.pkl", levels)
    source = Pretrained(name=str(tmp_path / "model_final.pkl"))
    ours = ResNetLevels(architecture_of(source), RcnnShape(levels=levels))
    ours.load_imagenet(source)
    rgb = torch.rand(1, 3, 64, 96)
    expected = theirs(normalised(255 * rgb.flip(1), config.PIXEL_MEAN, config.PIXEL_STD))
    assert all(level.std() > 0.1 for level in expected.values())
    torch.testing.assert_close(
        ours(normalised(rgb, IMAGENET_MEAN, IMAGENET_STD)), expected, rtol=1e-4, atol=1e-4
    )

    (tmp_path / "model_final.pkl").write_bytes(pickle.dumps({"conv1_w": np.ones((64, 3, 7, 7))}))
    with pytest.raises(ValueError, match="X_101_32x8d"):
        ours.load_imagenet(source)
