"""The command under torchrun. That listens on every interface, so it gets a network with loopback alone."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.store.state import WHOLE
from tests.projects import record, report, run

ISOLATED = ["unshare", "--map-root-user", "--net", "bash", "-c"]
TORCHRUN = f"{shlex.quote(sys.executable)} -m torch.distributed.run --master-addr 127.0.0.1"
RANK = shlex.quote(str(Path(__file__).parents[1] / "watched_rank.py"))


@pytest.fixture(autouse=True)
def needs_a_network_of_its_own():
    if subprocess.run(
        shlex.join([*ISOLATED, "ip link set lo up"]), shell=True, capture_output=True
    ).returncode:
        pytest.skip("needs `ip`, and `unshare` with user namespaces")


def launch(project, script, **variables):
    variables |= {"SHOWTELL_PROJECT": str(project), "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
    command, variables = [*ISOLATED, f"ip link set lo up; {script}"], os.environ | variables
    variables |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=900)


def test_two_machines_fail_when_a_rank_is_killed_and_then_resume_and_learn_as_one_does(scenes):
    alone = report(scenes)["test"]["mIoU"]
    save_settings(scenes, {"grounding.min_steps": 100})
    first, second = (f"{TORCHRUN} --nnodes 2 --node-rank {n} {RANK} run --json" for n in range(2))
    broken = launch(scenes, f"{second} & {first}", DOOMED_STEP="9")
    assert broken.returncode and "Error: grounding_checkpoint: Another rank has stopped" in broken.stderr

    done = launch(scenes, f"{second} & {first} && wait $!")
    assert not done.returncode, done.stderr
    assert json.loads(done.stdout)["grounding_checkpoint"]["computed"] == 1
    facts = record(scenes, "grounding_checkpoint").metadata
    assert (facts["ranks"], facts["resumed from step"], facts["steps"]) == (2, 8, 100)
    review = Project.open(scenes).require("grounding_promotion").manifest[WHOLE].facts  # by rank 0 alone
    assert facts["val mIoU"] == pytest.approx(review["val"], abs=0.02)
    assert report(scenes)["test"]["mIoU"] > alone - 10 > 50
    assert not run(scenes)["grounding_checkpoint"].computed  # the result is the project's like any other


def test_two_ranks_train_the_pyramid_and_cobe_and_then_cobe_further(demo):
    brief = {
        "grounding.pyramid.vtc_weight": 0.1,
        "cobe.training.max_steps": 2,
        "cobe.training.validations": 1,
    }
    save_settings(demo, brief | {"cobe.labelled": "after"})
    selection = "--select grounding_checkpoint --select cobe_checkpoint"
    done = launch(demo, f"{TORCHRUN} --nproc-per-node 2 {RANK} run {selection}")
    assert not done.returncode, done.stderr
    assert done.stderr.count("training on 2 ranks") == 3
    for asset, steps in (("grounding_checkpoint", 4), ("cobe_checkpoint", 2)):
        assert record(demo, asset).metadata.items() >= {"ranks": 2, "steps": steps}.items()


THREADS_LEFT = """
import os, time, torch
import showtell.assets.crew
from showtell.pipelines.launcher import first_rank_only

before = set(os.listdir("/proc/self/task"))
try:
    with first_rank_only():
        torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))])
finally:
    time.sleep(0.2)  # a thread is listed for a moment after it is joined
    os.write(1, b"%d " % len(set(os.listdir("/proc/self/task")) - before))
"""


def test_no_rank_leaves_a_thread_that_could_abort_its_exit(tmp_path):
    (script := tmp_path / "rank.py").write_text(THREADS_LEFT)
    done = launch(tmp_path, f"{TORCHRUN} --nproc-per-node 2 {shlex.quote(str(script))}")
    assert done.stdout.split() == ["0", "0"], done.stderr
