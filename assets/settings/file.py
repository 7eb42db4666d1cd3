"""Reads and edits showtell.toml, which holds only what differs from its preset."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pydantic
import tomlkit
from filelock import FileLock
from tomlkit.exceptions import TOMLKitError

from showtell.assets.errors import ShowtellError
from showtell.assets.settings.presets import defaults_for
from showtell.assets.settings.schema import NARRATION, OFF, Detector, Settings
from showtell.assets.source_files import exists
from showtell.assets.text_files import read_text

FILE_NAME = "showtell.toml"
# Settings that are paths, and those that may be a path or else a model's name or a keyword.
PATHS = {"videos.folder", "narration.captions", "c3d.clips", "c3d.videos", "epic.boxes", "epic.images"}
PATHS |= {"epic.nouns", "grounding.annotations", "grounding.feature_files", "cobe.annotations"}
MODELS = {"narration.asr", "frame_features.model", "c3d.weights", "detector.model", "grounding.text_model"}
MODELS |= {"cobe.language_model", "cobe.network.backbone", "epic.network.backbone"}
MODELS |= {"detector.config", "detector.classes_from", "search.sentence_model"}
MODELS |= {"cobe.classifier", "cobe.embed_with"}
KEYWORDS = {OFF, NARRATION, "train", "sports1m", "epic"}
PAPER_ONLY = ("grounding.network.", "grounding.min_crop")


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def put(tree: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        tree = tree.setdefault(section, {})
    tree[name] = value


def dotted(settings: Settings) -> dict[str, Any]:
    return flatten(settings.model_dump(mode="json"))


DEFAULTS = dotted(Settings())


def validate(given: Mapping[str, Any]) -> Settings:
    """Takes dotted keys."""
    for key in given:
        if key not in DEFAULTS:
            within = [known for known in DEFAULTS if known.startswith(f"{key}.")]
            near = within or difflib.get_close_matches(key, DEFAULTS, n=3)
            hint = f"Did you mean {' or '.join(near)}?" if near else "docs/settings.md lists them."
            raise ShowtellError(f"There is no setting {key}. {hint}")
    tree: dict[str, Any] = {}
    if any(key.startswith(PAPER_ONLY) for key in given):
        if "grounding.model" not in given and any(key.startswith("grounding.pyramid.") for key in given):
            raise ShowtellError(
                "There are settings for the pyramid and for the paper's model. Set grounding.model."
            )
        given = {"grounding.model": "paper", **given}  # the default model would ignore these
    model = str(given["grounding.model"]) if "grounding.model" in given else None
    defaults = DEFAULTS | flatten(defaults_for(str(given.get("preset", "default")), model))
    defaults |= {"videos.folder": ""} if given.get("grounding.feature_files") else {}
    defaults |= {"grounding.min_steps": 0} if "grounding.training.epochs" in given else {}
    for key, value in (defaults | dict(given)).items():
        put(tree, key, value)
    try:
        if "pseudo_boxes.threshold" not in given:
            with suppress(pydantic.ValidationError):  # the fault is raised below, with its full key
                put(tree, "pseudo_boxes.threshold", Detector(**tree["detector"]).usual_threshold)
        return Settings(**tree)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        value = "" if isinstance(fault["input"], dict) else f" = {fault['input']!r}"
        raise ShowtellError(f"Bad setting{f' {key}{value}' if key else 's'}: {cause}.") from error


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """KEY=VALUE as typed in a shell: text needs no quotes, and a path counts from the current folder."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise ShowtellError(f"Write a setting as KEY=VALUE, not {assignment!r}.")
    try:
        value = tomlkit.value(text).unwrap()
    except TOMLKitError:
        value = text
    if not isinstance(DEFAULTS.get(key), str):
        return key, value
    text = value if isinstance(value, str) else text
    is_local_model = key in MODELS and text not in KEYWORDS and Path(text).expanduser().exists()
    if text and "://" not in text and (key in PATHS or is_local_model or key == "store.url"):
        return key, str(Path(text).expanduser().resolve())
    return key, text


def within_project(folder: Path, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Paths inside the project become relative, so that it can be moved or copied."""
    inside = {
        key: f"./{Path(value).relative_to(folder)}"
        for key, value in changes.items()
        if key in PATHS | MODELS | {"store.url"} and Path(value).is_relative_to(folder)
    }
    return {**changes, **inside}


def read_document(folder: Path) -> tomlkit.TOMLDocument:
    path = folder / FILE_NAME
    try:
        return tomlkit.parse(read_text(path) if exists(path) else "")
    except TOMLKitError as error:
        raise ShowtellError(f"{path} is not valid TOML: {error}") from error


def read_settings(folder: Path, changes: Mapping[str, Any]) -> Settings:
    return validate(flatten(read_document(folder).unwrap()) | dict(changes))


def save_settings(folder: Path, changes: Mapping[str, Any]) -> None:
    """Keeps the file's comments and order, and writes nothing unless the outcome is valid."""
    read_settings(folder, changes)
    with FileLock(folder / ".locks/settings"):
        document = read_document(folder)
        for key, value in changes.items():
            put(document, key, value)
        # By way of a draft, so that a full disk cannot cost the user the file.
        draft = folder / f".{FILE_NAME}.draft"
        draft.write_text(document.as_string(), encoding="utf-8")
        draft.replace(folder / FILE_NAME)
