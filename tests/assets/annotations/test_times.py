import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.annotations.times import parse_seconds


@settings(derandomize=True)
@given(st.integers(0, 36_000_000), st.sampled_from(".,"))
def test_every_spelling_of_a_time_reads_the_same(total_ms, mark):
    seconds, ms = divmod(total_ms, 1000)
    spellings = [
        f"{seconds}{mark}{ms:03d}",
        f"{seconds}{mark}{ms:03d} s",
        f"{seconds // 60}:{seconds % 60:02d}{mark}{ms:03d}",
        f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{mark}{ms:03d}",
        f"{seconds:,}".replace(",", "." if mark == "," else ",") + f"{mark}{ms:03d}",
    ]
    assert [parse_seconds(text) for text in spellings] == [total_ms / 1000] * len(spellings)


@pytest.mark.parametrize(
    "text", ["", "soon", "nan", "inf", "1:75", "1:75:00", "00:01:02:03", "1.2.3", "1:30 AM"]
)
def test_other_text_is_no_time(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_seconds(text)
