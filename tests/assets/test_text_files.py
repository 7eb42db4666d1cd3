import pytest

from showtell.assets.errors import BadFile
from showtell.assets.text_files import read_text

WESTERN = "Sauté the jalapeño at 180°C – it’s “done”."


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        *(
            (encoding, WESTERN)
            for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
        ),
        ("cp1250", "Pokrój cebulę w drobną kostkę, dodaj sól i świeży pieprz."),
        ("cp1251", "Нарежьте лук мелкими кубиками и добавьте соль."),
        ("gbk", "把洋葱切成小块，加入盐和胡椒粉。"),
        ("cp932", "玉ねぎをみじん切りにして、塩とこしょうを加えます。"),
    ],
)
def test_ordinary_encodings_read_the_same(tmp_path, encoding, line):
    text = f"1\n00:00:01,000 --> 00:00:02,000\n{line}\n\n" * 3
    (tmp_path / "a.srt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "a.srt") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_is_read(tmp_path, encoding):
    text = "Now stir the soup.\n" * 50_000 + WESTERN
    (tmp_path / "a.srt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.srt")[-100:] == text[-100:]


def test_a_binary_file_is_refused(tmp_path):
    (tmp_path / "a.srt").write_bytes(bytes(range(256)) * 20)
    with pytest.raises(BadFile, match="not text"):
        read_text(tmp_path / "a.srt")
