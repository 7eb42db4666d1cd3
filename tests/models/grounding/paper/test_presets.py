import pytest

from showtell.assets.settings.file import flatten, validate
from showtell.assets.settings.presets import PRESETS, defaults_for
from showtell.models.options import Schedule


@pytest.mark.parametrize(
    ("preset", "model", "sizes", "schedule", "weights"),
    [
        ("tacos", "paper", (128, 16, 3, 0.7, 0.37), (6, 5e-5, 100), (0.5, 0.5, 100, 0.5, 0.5)),
        ("activitynet", "paper", (32, 32, 3, 0.6, 0.51), (64, 5e-5, 51), (0.5, 0.5, 10, 0.25, 0.25)),
        ("activitynet", "vtc_msat", (32, 32, 3, 0.6, 0.51), (64, 5e-5, 51), (0.5, 0.5, 10, 0.25, 0.25)),
        ("tacos", "msat", (128, 32, 6, 0.7, 0.37), (16, 1e-4, 100), (0.3, 1, 200, 0.25)),
        ("activitynet", "msat", (32, 16, 6, 0.6, 0.51), (16, 1e-4, 100), (0.4, 1, 10, 0.1)),
    ],
)
def test_the_benchmarks_have_their_published_settings(preset, model, sizes, schedule, weights):
    settings = validate({"preset": preset, "grounding.model": model}).grounding
    shape, training = settings.network, settings.training
    assert (shape.clips, shape.heads, shape.blocks, shape.boundary_plateau, shape.nms_iou) == sizes
    assert (shape.width, shape.dropout, shape.feature_noise, settings.min_crop) == (512, 0.1, 0, 1)
    assert (training.batch_size, training.learning_rate, training.epochs) == schedule
    assert tuple(shape.loss_weights.model_dump().values())[: len(weights)] == weights


@pytest.mark.parametrize("preset", PRESETS)
def test_a_variant_gets_its_whole_schedule_and_another_model_none_of_it(preset, variant):
    schedule = {f"grounding.training.{name}" for name in Schedule.model_fields}
    assert schedule <= flatten(defaults_for(preset, variant)).keys()
    assert not schedule & flatten(defaults_for(preset, "pyramid")).keys()


@pytest.mark.parametrize("preset", ["paper", "tacos", "activitynet"])
def test_the_papers_presets_name_its_model(preset):
    assert defaults_for(preset, None) == defaults_for(preset, "paper")
    assert defaults_for(preset, None)["grounding.model"] == "paper"
