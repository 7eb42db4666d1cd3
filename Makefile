# Everything is installed into .venv, from conda-forge where a conda tool can, and otherwise with pip.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
PYTHON ?= python3
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
READY := .venv/.ready

.PHONY: setup demo dev test lint bench ffmpeg

setup: $(READY) ffmpeg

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

.venv/.created: environment.yml
	rm -rf .venv
	@if [ -n "$(CONDA)" ] && $(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.venv" --file environment.yml; \
	then echo "Made .venv from conda-forge."; \
	else echo "No conda environment could be made. Using pip, without detectron2."; \
		rm -rf .venv && $(PYTHON) -m venv .venv; fi
	touch $@

# detectron2 brings an antlr that crashes Dagster's asset selection; these three versions work with both.
$(READY): .venv/.created pyproject.toml
	.venv/bin/python -m pip install --quiet --editable ".[dev]" $$(test -d .venv/conda-meta && \
		echo antlr4-python3-runtime==4.13.2 omegaconf==2.4.0 grpcio-health-checking==1.80.0)
	touch $@

ffmpeg: $(READY)
	@if command -v ffmpeg >/dev/null; then :; \
	elif command -v apt-get >/dev/null; then $(SUDO) apt-get update && $(SUDO) apt-get install --yes ffmpeg; \
	elif command -v brew >/dev/null; then brew install ffmpeg; \
	elif command -v dnf >/dev/null; then $(SUDO) dnf install --assumeyes ffmpeg; \
	elif command -v pacman >/dev/null; then $(SUDO) pacman --sync --noconfirm ffmpeg; \
	else echo "Install ffmpeg 5.1 or later, and run this again."; exit 1; fi
