from tests.projects import computed, run


def test_only_the_chosen_models_settings_cause_a_retrain(demo):
    others = {"grounding.network.clips": 8, "grounding.min_crop": 0.9}
    assert computed(run(demo, "grounding_checkpoint", settings=others)) == {}
    own = {"grounding.pyramid.width": 16}
    assert computed(run(demo, "grounding_checkpoint", settings=own)) == {"grounding_checkpoint": 1}
