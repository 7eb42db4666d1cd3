import pytest

from showtell.assets.annotations.nouns import NounClass, read_noun_classes
from showtell.assets.errors import ShowtellError

HEADER = "noun_id,class_key,nouns\r\n"


def test_names_are_in_spoken_order_without_the_placeholder(write):
    text = (
        HEADER + "0,Nothing,['Nothing']\r\n5,board:ironing,\"['board:ironing', 'table:steam']\"\r\n6,peg,\r\n"
    )
    assert read_noun_classes(write("nouns.csv", text)) == [
        NounClass(5, "ironing board", ("steam table",)),
        NounClass(6, "peg", ()),
    ]


def test_class_0_stays_when_it_is_a_real_one(write):
    assert read_noun_classes(write("nouns.csv", "id,key\n0,peg\n")) == [NounClass(0, "peg", ())]


def test_a_repeated_id_is_refused(write):
    with pytest.raises(ShowtellError, match="line 3: class 1 is listed twice"):
        read_noun_classes(write("nouns.csv", HEADER + "1,peg,[]\n1,iron,[]\n"))


def test_epics_real_classes(test_data):
    nouns = read_noun_classes(test_data / "annotations/epic/EPIC_noun_classes.csv")
    assert [noun.id for noun in nouns] == list(range(1, 352))
    assert nouns[18].label == "chopping board"
