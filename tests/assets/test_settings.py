import re
from pathlib import Path

import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.graph import STAGES
from showtell.assets.settings.file import DEFAULTS, parse_assignment, read_settings, save_settings, validate
from showtell.assets.stage import values_of


def test_a_partial_section_keeps_its_own_defaults():
    training = validate({"grounding.training.epochs": 3}).grounding.training
    assert (training.epochs, training.batch_size) == (3, DEFAULTS["grounding.training.batch_size"])


def test_the_users_value_beats_the_preset():
    given = {"preset": "paper", "detector.model": "some/detector", "grounding.network.clips": 32}
    settings = validate(given)
    assert (settings.grounding.network.clips, settings.grounding.network.width) == (32, 512)
    assert settings.c3d.weights == "sports1m"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pseudo_boxes.treshold": 0.5}, "Did you mean pseudo_boxes.threshold"),
        ({"pseudo_boxes.threshold": 7}, "pseudo_boxes.threshold = 7"),
        ({"pseudo_boxes.threshold": 0.01}, "detector.min_score"),
        ({"pseudo_boxes.window_s": float("nan")}, "window_s"),
        ({"grounding.network.heads": 7}, "must divide"),
        ({"c3d.weights": "train"}, "needs c3d.clips"),
        ({"preset": "paper"}, "needs epic.boxes"),
        ({"preset": "huge"}, "'default', 'paper'"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(ShowtellError, match=message):
        validate(given)


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("pseudo_boxes.threshold=0.5", 0.5),
        ("narration.asr=off", "off"),
        ('narration.asr = "off"', "off"),
        ("detector.model=owner/model", "owner/model"),
        ("cobe.network.levels=[3, 4]", [3, 4]),
        ("grounding.annotations=", ""),
    ],
)
def test_values_are_read_as_typed(typed, value):
    assert parse_assignment(typed)[1] == value


def test_a_typed_path_counts_from_the_current_folder_but_a_keyword_is_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train").mkdir()
    assert parse_assignment("grounding.annotations=2024")[1] == str(tmp_path / "2024")
    assert parse_assignment("c3d.weights=train")[1] == "train"


def test_saving_keeps_comments_and_never_writes_a_bad_value(tmp_path):
    path = tmp_path / "showtell.toml"
    path.write_bytes("\ufeff# mine\r\n[pseudo_boxes]\r\nthreshold = 0.6 # why\r\n".encode())
    save_settings(tmp_path, {"pseudo_boxes.window_s": 1, "c3d.training.epochs": 2})
    before = path.read_text()
    with pytest.raises(ShowtellError):
        save_settings(tmp_path, {"pseudo_boxes.threshold": 2})
    assert path.read_text() == before and "# mine" in before and "# why" in before
    settings = read_settings(tmp_path, {})
    assert (settings.pseudo_boxes.threshold, settings.c3d.training.epochs) == (0.6, 2)


def test_every_setting_that_changes_a_result_belongs_to_a_stage():
    claimed = {key for stage in STAGES for key in values_of(validate({}), stage.settings + stage.watches)}
    claimed |= {key for key in DEFAULTS if key.startswith(("automation.", "checks.", "engine", "ray."))}
    assert DEFAULTS.keys() - claimed == {"preset", "device", "precision", "store.url", "shards.max_megabytes"}


def test_every_setting_is_in_the_manual():
    pages = Path(__file__).parents[2].glob("docs/*.md")
    manual = " ".join(page.read_text() for page in pages)
    documented = set(re.findall(r"`([\w.]+)`", manual))
    shared = r"^\w+\.(training|network|head)\."
    assert [key for key in DEFAULTS if not {key, re.sub(shared, "", key)} & documented] == []


def test_the_paper_models_own_settings_choose_it():
    assert validate({}).grounding.model == "pyramid"
    assert validate({"grounding.network.clips": 24}).grounding.model == "paper"
    assert (
        validate({"grounding.network.clips": 24, "grounding.model": "pyramid"}).grounding.model == "pyramid"
    )
    with pytest.raises(ShowtellError, match=r"Set grounding\.model"):
        validate({"grounding.network.clips": 24, "grounding.pyramid.width": 16})
