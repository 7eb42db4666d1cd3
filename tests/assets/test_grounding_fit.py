import pytest

from showtell.assets.grounding.fit import lengthened
from showtell.assets.settings.file import validate
from tests.projects import computed, record, report, run


def test_only_the_chosen_models_settings_cause_a_retrain(demo):
    others = {"grounding.network.clips": 8, "grounding.min_crop": 0.9}
    assert computed(run(demo, "grounding_checkpoint", settings=others)) == {}
    own = {"grounding.pyramid.width": 16}
    assert computed(run(demo, "grounding_checkpoint", settings=own)) == {"grounding_checkpoint": 1}


@pytest.mark.parametrize(
    ("given", "samples", "epochs"),
    [({}, 20, 200), ({}, 3, 400), ({}, 5000, 4), ({"grounding.training.epochs": 2}, 20, 2)],
)
def test_a_small_project_gets_enough_steps_unless_its_epochs_are_set(given, samples, epochs):
    assert lengthened(validate(given).grounding, samples).epochs == epochs


def test_the_wait_for_data_is_shown_with_the_checkpoint_and_stays_out_of_the_report(finished_scenes):
    assert 0 <= record(finished_scenes, "grounding_checkpoint").metadata["data wait %"] <= 100
    assert "data wait %" not in report(finished_scenes)["training"]
