"""Follows the README as a new user would, with a small demo standing where `make demo` leaves one."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.projects import make_project
from tests.servers import get, serving

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
SET_UP = "Makefile", ".python-version", "environment.yml", "pyproject.toml"
SERVERS = {"dev": "/server_info", "serve": "/"}


def test_every_command_works(demo, tmp_path):
    make_project(tmp_path / "home")
    for name in (*SET_UP, "workspace.yaml", "dagster.yaml"):
        shutil.copy(CHECKOUT / name, tmp_path)
    block = re.search(r"```sh\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1].replace("~", "home")
    commands = [words for line in block.splitlines() if (words := shlex.split(line, comments=True))]
    assert len(commands) > 5
    for program, *arguments in commands:
        command = [Path(sys.executable).parent / program, *arguments]
        if program == "export":
            assert arguments == ["PATH=$PWD/.venv/bin:$PATH"]
        elif program == "make":  # it would install, and then run these very tests
            planned = subprocess.check_output(["make", "--dry-run", *arguments], cwd=tmp_path, text=True)
            assert re.search(r"showtell demo|pytest", planned.splitlines()[-1])
        elif arguments[0] in SERVERS:
            with serving(command, tmp_path) as address:
                assert get(address + SERVERS[arguments[0]])
        else:
            assert subprocess.check_output(command, cwd=tmp_path), command


def test_every_link_leads_to_a_page_and_a_heading():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if heading else []
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not heading or heading in anchors, (page.name, target, heading)
    listed = re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text())
    assert {page.name for page in PAGES[1:]} <= set(listed)
