import os
import shutil
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest

from showtell.assets.settings.file import save_settings
from showtell.pipelines.demo.corpus import CorpusSize
from showtell.pipelines.demo.project import create_demo
from showtell.pipelines.environment import prepare_environment
from tests.projects import make_project, make_scenes, run, showtell_json

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
prepare_environment()
os.environ.pop("SHOWTELL_PROJECT", None)
signal.signal(signal.SIGINT, signal.default_int_handler)  # tests press Ctrl-C, which a background job ignores


def pytest_terminal_summary(terminalreporter):
    if not find_spec("detectron2"):
        terminalreporter.write_sep("!", "DETECTRON2 IS UNTESTED", red=True, bold=True)
        terminalreporter.write_line(
            "It is not installed, so the EPIC detector ran on torchvision and no detectron2 checkpoint was "
            "tried. `make setup` gets it from conda-forge where micromamba, mamba or conda is present."
        )


@pytest.fixture(scope="session")
def test_data():
    folder = Path(os.environ.get("SHOWTELL_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"the real test data is absent: {folder} (set SHOWTELL_TEST_DATA)")
    return folder


@pytest.fixture
def project(tmp_path):
    """Three short videos with subtitles, not yet run. The brackets would trip anything that globs."""
    return make_project(tmp_path / "my [1] project")


@pytest.fixture(scope="session")
def finished_demo(tmp_path_factory):
    """A small draw of the demo with a corrupt file in it, run once by the command. Gives its counts too."""
    folder = tmp_path_factory.mktemp("finished") / "demo"
    create_demo(folder, size=CorpusSize(narrated=7, test=2, labelled=7))
    (folder / "videos/broken.mp4").write_bytes(b"not a video" * 100)
    brief = {f"{name}.training.max_steps": 4 for name in ("c3d", "grounding", "cobe")}
    few = {"cobe.min_boxes": 10, "cobe.min_class_boxes": 2, "cobe.min_tuple_boxes": 2}
    save_settings(folder, brief | few | {"epic.training.epochs": 8, "pseudo_boxes.threshold": 0.5})
    return folder, showtell_json("run", "--project", folder)


@pytest.fixture
def demo(finished_demo, tmp_path):
    """A copy of that project, to change."""
    return shutil.copytree(finished_demo[0], tmp_path / "demo")


@pytest.fixture(scope="session")
def finished_scenes(tmp_path_factory):
    folder = make_scenes(tmp_path_factory.mktemp("finished") / "scenes")
    run(folder)
    return folder


@pytest.fixture
def scenes(finished_scenes, tmp_path):
    """A project of ready-made features with one grounding report, to change."""
    return shutil.copytree(finished_scenes, tmp_path / "scenes")
