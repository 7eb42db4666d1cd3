# Everything is installed into .venv. Python, ffmpeg and detectron2 come from conda-forge, given a conda tool.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
READY := .venv/.ready
SITE := .venv/lib/python$(VERSION)/site-packages
NO_PYTHON := Install micromamba or Python $(VERSION), and run this again.

.PHONY: setup demo dev test lint bench ffmpeg

setup: $(READY) .venv/.detectron2 ffmpeg

demo: setup
	.venv/bin/showtell demo

dev: setup
	.venv/bin/dagster dev

# Two workers of one thread: the networks under test are too small to gain from more.
test: setup
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist worksteal

# For example: make bench ARGS="recipe commands". ARGS=--help lists the parts.
bench: setup
	.venv/bin/python -m pip install --quiet --editable ".[bench]"
	.venv/bin/python -m tests.benchmarks.bench $(ARGS)

# mypy and import-linter cannot follow the package-dir mapping, so they get the folders under their real names.
lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	mkdir -p .lint/showtell && touch .lint/showtell/__init__.py
	for part in pipelines assets models; do ln -sfn ../../$$part .lint/showtell/$$part; done
	MYPYPATH=.lint .venv/bin/mypy -p showtell
	PYTHONPATH=.lint .venv/bin/lint-imports --no-cache

# conda's sqlite3 is imported at start-up: after pyarrow's wheel it gets the system's libstdc++, which can be too old.
.venv/.created: environment.yml .python-version
	@[ -n "$(CONDA)" ] || command -v $(PYTHON) >/dev/null || { echo "$(NO_PYTHON)"; exit 1; }
	rm -rf .venv
	@if [ -n "$(CONDA)" ] && $(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.venv" --file environment.yml; \
	then echo "Made .venv from conda-forge." && echo "import sqlite3" > $(SITE)/sqlite_first.pth; \
	elif command -v $(PYTHON) >/dev/null; then echo "No conda environment could be made. Using $(PYTHON)."; \
		rm -rf .venv && $(PYTHON) -m venv .venv; \
	else echo "$(NO_PYTHON)"; exit 1; fi
	touch $@

# conda-forge builds detectron2 only for older Pythons and torches. showtell needs just its Python files, so those
# are taken, with an empty module in place of the compiled one. conda allows no prefix directly inside another.
.venv/.detectron2: .venv/.created
	@rm -rf .venv/fetched
	@if [ -n "$(CONDA)" ] && $(CONDA) create --yes --quiet --no-deps --prefix "$(CURDIR)/.venv/fetched/env" \
		--override-channels --channel conda-forge "detectron2=0.6=cpu_py312*_17"; \
	then .venv/bin/python -m pip install --quiet cloudpickle fvcore omegaconf \
		&& (cd .venv/fetched/env/lib/python3.12/site-packages \
		&& rm detectron2/_C.*.so && touch detectron2/_C.py \
		&& sed -i '/^Requires-Dist/d' detectron2-*/METADATA \
		&& cp -r detectron2* "$(CURDIR)/$(SITE)") && rm -r .venv/fetched && touch $@; \
	else echo "Going on without detectron2, which needs a conda tool, conda-forge and Linux on x86-64."; fi

$(READY): .venv/.created pyproject.toml
	.venv/bin/python -m pip install --quiet --editable ".[dev]"
	touch $@

ffmpeg: $(READY)
	@if command -v ffmpeg >/dev/null; then :; \
	elif command -v apt-get >/dev/null; then $(SUDO) apt-get update && $(SUDO) apt-get install --yes ffmpeg; \
	elif command -v brew >/dev/null; then brew install ffmpeg; \
	elif command -v dnf >/dev/null; then $(SUDO) dnf install --assumeyes ffmpeg; \
	elif command -v pacman >/dev/null; then $(SUDO) pacman --sync --noconfirm ffmpeg; \
	else echo "Install ffmpeg 5.1 or later, and run this again."; exit 1; fi
