import numpy as np
import pytest

from showtell.assets.search.clips import cut
from showtell.assets.videos.decode import jpeg_frames
from showtell.assets.videos.probe import probe
from tests.footage import pixels, write_video


def test_a_clip_of_hdr_has_the_colours_of_its_frames_and_may_be_smaller(tmp_path):
    tags = ("-vf", "setparams=color_primaries=bt2020:color_trc=arib-std-b67:colorspace=bt2020nc")
    source, clip = write_video(tmp_path / "hdr.mp4", 1, options=tags), tmp_path / "clip.mp4"
    info = probe(source)
    assert info.picture.transfer == "arib-std-b67"
    cut(source, info, 0, 1, clip, most_side=64)
    [whole], [small] = (map(pixels, jpeg_frames(path, probe(path))) for path in (source, clip))
    assert small.shape == (48, 64, 3)
    assert np.array(small[36, 16], int) == pytest.approx(np.array(whole[72, 32], int), abs=10)
