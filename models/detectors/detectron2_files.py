"""Reads detectron2's and Detectron's weights without running code from the file.

A .pkl file never reaches NumPy's own constructors either: given an object type, they would take the file's
bytes for pointers. It gets stand-ins, which note an array's parts and build numbers alone.
"""

import pickle
import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from showtell.models.model_files import opening, read_tensors

NUMBER_TYPE = re.compile(r"b1|[iu][1248]|f[248]")


def read_weights(path: Path) -> dict[str, Tensor]:
    """By the file's own names, from a .pkl, .pth or .safetensors file. Else raises ValueError."""
    if path.suffix == ".pkl":
        with opening(), path.open("rb") as file:
            saved = ArrayUnpickler(file, encoding="latin1").load()  # Python 2 wrote bytes as text
    else:
        saved = read_tensors(path)
    # detectron2 nests the weights in "model", and Detectron in "blobs" or not at all.
    if isinstance(saved, Mapping):
        saved = saved.get("model", saved.get("blobs", saved))
    named = saved.items() if isinstance(saved, Mapping) else ()
    values = {name: value.tensor if isinstance(value, Array) else value for name, value in named}
    tensors = {str(name): value for name, value in values.items() if isinstance(value, Tensor)}
    if not tensors:
        raise ValueError("it holds no named weights")
    return tensors


class NumberType:
    """Stands in for `numpy.dtype`."""

    def __init__(self, code: str, align: bool = False, copy: bool = True) -> None:
        if not NUMBER_TYPE.fullmatch(code):
            raise pickle.UnpicklingError(f"an array of {code}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        # The rest of the state could add fields, or flag the items as objects.
        self.dtype = self.dtype.newbyteorder(state[1])


class Array:
    """Stands in for `numpy.ndarray`, which a pickle makes empty and then fills."""

    tensor: Tensor | None = None

    def __init__(self, *placeholders: object) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, is_fortran, data = state[-4:]
        self.tensor = from_buffer(data, kind, shape, "F" if is_fortran else "C")


def from_buffer(data: bytes | str, kind: NumberType, shape: tuple[int, ...] = (), order: Any = "C") -> Tensor:
    array = np.frombuffer(as_bytes(data) if isinstance(data, str) else data, kind.dtype)
    return torch.from_numpy(array.reshape(shape, order=order).astype(kind.dtype.newbyteorder("="), order="C"))


def as_bytes(text: str = "", encoding: str = "latin1") -> bytes:
    """How Python 3 writes bytes in protocols that Python 2 can read."""
    return text.encode("latin1")


ADMITTED: dict[str, Callable[..., object]] = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": as_bytes,
    "__builtin__.bytes": as_bytes,
    "numpy.dtype": NumberType,
    "numpy.ndarray": Array,
    "numpy.core.multiarray._reconstruct": Array,
    "numpy.core.multiarray.scalar": lambda kind, data: from_buffer(data, kind),
    "numpy.core.numeric._frombuffer": from_buffer,
}


class ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        wanted = f"{module}.{name}".replace("numpy._core.", "numpy.core.")  # NumPy 2 renamed it
        if wanted not in ADMITTED:
            raise pickle.UnpicklingError(wanted)
        # Wrapped, so that the file can call a stand-in but not alter it.
        return lambda *arguments: ADMITTED[wanted](*arguments)
