"""Opens ready-made features: one HDF5 file, one .npz, or a folder with a .npy or .npz for each video."""

import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.format import read_array  # unlike np.load, it does not take a damaged file for a pickle

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.videos.scan import on_disk, scan_folder

USUAL_NAMES = ("c3d_features", "features")  # of a video's array: in ActivityNet's file, and in QVHighlights'
LARGEST = float(np.finfo(np.float16).max)
# What NumPy, zipfile and h5py raise on a damaged file.
DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, BadZipFile, zlib.error, TokenError)


@dataclass(frozen=True)
class Source:
    """Where one video's features lie."""

    stamp: str  # the size and time of their file
    load: Callable[[], np.ndarray]

    def read(self) -> np.ndarray:
        """[rows, width] in float16."""
        try:
            return _checked(self.load())
        except DAMAGE as error:
            if isinstance(error, OSError) and error.errno:  # the machine is at fault, not the file
                raise
            raise BadFile(f"its features cannot be read: {error}") from error


@contextmanager
def open_features(location: Path) -> Iterator[dict[str, Source]]:
    """By video name. No array is read yet."""
    if location.is_dir():
        yield _in_folder(location)
        return
    if not location.exists():
        raise ShowtellError(f"{location} does not exist (grounding.feature_files).")
    with ExitStack() as opened:  # for the whole run, since opening a .npz reads the list of all its members
        try:
            loads = _in_one_file(location, opened)
        except DAMAGE as error:
            raise ShowtellError(
                f"Cannot open {location} ({error}). grounding.feature_files takes an HDF5 file, a .npz, "
                "or a folder of .npy or .npz files."
            ) from error
        if not loads:
            raise ShowtellError(f"{location} holds no arrays (grounding.feature_files).")
        stat = location.stat()
        yield {name: Source(f"{stat.st_size} {stat.st_mtime_ns}", load) for name, load in loads.items()}


def _in_one_file(path: Path, opened: ExitStack) -> dict[str, Callable[[], np.ndarray]]:
    import h5py

    if path.suffix.lower() in (".h5", ".hdf5") or h5py.is_hdf5(path):
        file = opened.enter_context(h5py.File(path, "r"))
        return {name: partial(_from_hdf5, file, name) for name in file}
    archive = opened.enter_context(ZipFile(path))
    return {name: partial(_from_npz, archive, name) for name in _arrays_in(archive)}


def _in_folder(folder: Path) -> dict[str, Source]:
    sources = {}
    for file in (file for files in scan_folder(folder).others.values() for file in files):
        name, _, suffix = file.path.rpartition(".")
        if suffix.lower() in ("npy", "npz"):
            if name in sources:
                raise ShowtellError(f"{folder} has both a .npy and a .npz for {name}. Remove one.")
            load = partial(_from_file, on_disk(folder, file.path))
            sources[name] = Source(f"{file.size} {file.mtime_ns}", load)
    if not sources:
        raise ShowtellError(
            f"{folder} holds no .npy or .npz files (grounding.feature_files). "
            "To use an HDF5 file, name the file itself."
        )
    return sources


def _from_file(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npz":
        with ZipFile(path) as archive:
            return _from_npz(archive, _the_features(_arrays_in(archive)))
    with path.open("rb") as file:
        return read_array(file, allow_pickle=False)


def _arrays_in(archive: ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def _from_npz(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as file:
        return read_array(file, allow_pickle=False)


def _from_hdf5(file: Any, name: str) -> np.ndarray:
    """TACoS has an array for each video, and ActivityNet a group."""
    node = file[name]
    while hasattr(node, "keys"):
        node = node[_the_features(node.keys())]
    return np.asarray(node[()])


def _the_features(names: Collection[str]) -> str:
    """Which of one video's arrays to take."""
    fitting = [name for name in USUAL_NAMES if name in names] or list(names)
    if len(fitting) != 1:
        raise BadFile(f"expected one array, or one named features, but it has {sorted(names)[:5]}")
    return fitting[0]


def _checked(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "fiu":
        raise BadFile(f"its features are of type {array.dtype}, not real numbers")
    if array.ndim != 2 or not array.size:
        raise BadFile(f"its features have the shape {array.shape}: expected rows by width, and not empty")
    extreme = max(float(array.max()), -float(array.min()))  # both are NaN if any value is
    if not np.isfinite(extreme):
        raise BadFile("its features hold NaN or infinite values")
    if extreme > LARGEST:
        raise BadFile(f"its features reach {extreme:g}, past float16's {LARGEST:g}: scale them down")
    if not np.float16(extreme):
        raise BadFile("its features are all zero in float16")
    return np.ascontiguousarray(array, np.float16)
