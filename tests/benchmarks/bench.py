"""Times every stage and command. docs/performance.md has the figures. Run it on an idle Linux machine."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks import command_speed, ingest_speed
from tests.benchmarks.inputs import DATA, FOLDER

OWN = [ingest_speed.recipe, ingest_speed.libraries, ingest_speed.c3d_network, ingest_speed.c3d_from_files]
OWN += [command_speed.demo, command_speed.commands, command_speed.experiments]
# Each of these also runs alone, with options of its own. Here they get these arguments.
PROGRAMS = {"frames_speed": ["--keep", FOLDER / "frames", "--check"]}
PROGRAMS |= {name: [] for name in ("whisper_speed", "precision", "run_memory")}
PROGRAMS |= {"shard_wait": ["DEMO"], "scale": ["--demo", "DEMO"], "planning": ["NEW_FOLDER"]}


def run_program(name, options):
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        paths = {"NEW_FOLDER": Path(scratch) / name}
        if "DEMO" in PROGRAMS[name]:
            paths["DEMO"] = command_speed.finished_demo(options)
        arguments = [paths.get(word, word) for word in PROGRAMS[name]]
        subprocess.run([sys.executable, "-m", f"{__package__}.{name}", *arguments], check=True)


PARTS = {part.__name__: part for part in OWN} | {name: partial(run_program, name) for name in PROGRAMS}


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default, all")
    add = parser.add_argument
    add("--recipe", type=Path, default=DATA.parent / "tools/plain_recipe.py", help="the baseline's script")
    add("--resume", action="store_true", help=f"take the recipe's times from the last run, in {FOLDER}")
    add("--size", choices=ingest_speed.LIBRARIES, default="small", help="of libraries; large takes an hour")
    add("--precision", choices=["auto", "float32", "bfloat16"], default="auto", help="of ingest")
    add("--demo", type=Path, help="a finished demo to copy for the commands; by default, one is made")
    options = parser.parse_args()
    options.parts = options.parts or list(PARTS)
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}: choose from {', '.join(PARTS)}")
    if {"recipe", "libraries"} & set(options.parts):
        if not (DATA / "kitchen").is_dir():
            parser.error(f"{DATA} has no kitchen videos: set SHOWTELL_TEST_DATA, or choose other parts")
        if not options.recipe.is_file():
            parser.error(f"{options.recipe} is missing: give --recipe, or choose other parts")
    return options


def machine():
    facts = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", facts)
    flags = [flag for flag in ("avx2", "avx512_bf16", "amx_bf16") if flag in facts]
    return f"{os.cpu_count()} cores of {name[1] if name else 'an unnamed CPU'} ({', '.join(flags)})"


def main():
    options, failed = read_options(), []
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"{machine()}, with a load of {os.getloadavg()[0]:.1f}.")
    for name in options.parts:
        print(f"\n## {name}\n", flush=True)
        try:
            PARTS[name](options)
        except subprocess.CalledProcessError as error:
            print(error, error.stderr or "", sep="\n", file=sys.stderr)
            failed.append(name)
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
