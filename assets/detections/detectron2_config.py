"""Reads a detectron2 configuration as plain data. detectron2's own reader runs Python that it finds there."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from showtell.assets.annotations.documents import read_document
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.settings.file import flatten

# The rest is about training, and so is MODEL.WEIGHTS: it names the weights to start from.
USED = ("MODEL.", "INPUT.FORMAT", "INPUT.MIN_SIZE_TEST", "INPUT.MAX_SIZE_TEST", "TEST.DETECTIONS_PER_IMAGE")
UNUSED = ("MODEL.WEIGHTS", "MODEL.DEVICE")
# The only code in the model zoo's files. It is recognised by its text, and never run.
RETINANET_ANCHORS = "[[x, x * 2**(1.0/3), x * 2**(2.0/3) ] for x in [32, 64, 128, 256, 512 ]]"


class Config(NamedTuple):
    options: dict[str, Any]  # by dotted key
    files: list[Path]  # it, and those that it builds on


class PlainLoader(yaml.SafeLoader):
    def python_tag(self, tag: str, node: Any) -> list[Any]:
        items = self.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else None
        if tag == "tuple" and items is not None:
            return items
        if tag == "object/apply:eval" and items == [RETINANET_ANCHORS]:
            return [[x, x * 2 ** (1 / 3), x * 2 ** (2 / 3)] for x in (32, 64, 128, 256, 512)]
        raise yaml.MarkedYAMLError(
            problem=f"!!python/{tag} is code, which is never run. Write out its value",
            problem_mark=node.start_mark,
        )


PlainLoader.add_multi_constructor("tag:yaml.org,2002:python/", PlainLoader.python_tag)


def detectron2_folder() -> Path:
    """Found without importing it, which takes seconds."""
    if not (spec := find_spec("detectron2")):
        raise ShowtellError(
            "This detector needs detectron2, which is not installed. `make setup` gets it, given conda."
        )
    return Path(str(spec.origin)).parent


def locate(name: str, folder: Path) -> Path:
    """A file counted from the folder, or else one of the model zoo's."""
    if (own := folder / Path(name).expanduser()).is_file():
        return own.resolve()
    if (bundled := detectron2_folder() / f"model_zoo/configs/{name.removesuffix('.yaml')}.yaml").is_file():
        return bundled.resolve()
    raise ShowtellError(
        f"The configuration {name} is neither a file in {folder} nor in detectron2's model zoo, "
        "whose names are like COCO-Detection/faster_rcnn_R_50_FPN_3x.yaml."
    )


def read_yaml(path: Path) -> dict[str, Any]:
    if path.suffix == ".py":
        raise ShowtellError(f"{path} is Python, which is never run. Name a configuration in YAML.")
    try:
        tree = yaml.load(read_document(path), PlainLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise ShowtellError(f"{place}: {getattr(error, 'problem', error)}.") from error
    if not isinstance(tree, dict) or not tree.keys() & {"_BASE_", "MODEL"}:
        raise ShowtellError(f"{path} is no detectron2 configuration: it has neither MODEL nor _BASE_.")
    return flatten({str(key): value for key, value in tree.items()})


def read_config(name: str, folder: Path, heirs: tuple[Path, ...] = ()) -> Config:
    """`heirs` are the files that led to this one through `_BASE_`."""
    if (path := locate(name, folder)) in heirs:
        raise ShowtellError(f"{path} builds on itself through _BASE_.")
    own, config = read_yaml(path), Config({}, [path])
    bases = own.get("_BASE_") or []
    for base in bases if isinstance(bases, list) else [bases]:
        inherited = read_config(str(base), path.parent, (*heirs, path))
        config.options.update(inherited.options)
        config.files.extend(inherited.files)
    config.options.update({key: own[key] for key in own if key.startswith(USED) and key not in UNUSED})
    return config


def config_files(project: Project) -> dict[str, Path]:
    """For the stage to watch. A faulty configuration is reported when the stage runs."""
    if name := project.settings.detector.config:
        with suppress(ShowtellError):
            files = read_config(name, project.folder).files
            return {f"_BASE_ {number} of detector.config": file for number, file in enumerate(files[1:], 1)}
    return {}
