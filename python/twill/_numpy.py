"""Runs a kernel on NumPy arrays, in the emulator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._context import InputError
from ._native import Arguments, Native, Parameter, View

_NUMPY_HAS = ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")


def _held_as(parameter: Parameter) -> str:
    if parameter.type == "e2m1":
        return "uint8"
    return parameter.dtype if parameter.dtype in _NUMPY_HAS else "float32"


def _is_plain(array: NDArray[Any]) -> bool:
    return array.dtype.isnative and not any(stride % array.itemsize for stride in array.strides)


def _input(parameter: Parameter, given: object) -> NDArray[Any]:
    """In the tensor's type, or as float32, which the library rounds to it."""
    array = np.asarray(given)
    dtype = "uint8" if parameter.type == "e2m1" else parameter.dtype
    if array.dtype.name == dtype and _is_plain(array):
        return array
    if "float" in dtype and np.can_cast(array.dtype, np.float32, "same_kind"):
        return array.astype(np.float32)
    if "float" not in dtype and array.dtype.kind in "iub":
        converted = array.astype(dtype)
        if np.array_equal(converted, array):
            return converted

    raise InputError(f"'{parameter.name}' is {parameter.dtype}, which cannot hold these {array.dtype} values")


def _output(parameter: Parameter, given: object) -> NDArray[Any] | None:
    if given is None or (isinstance(given, np.ndarray) and given.flags.writeable and _is_plain(given)):
        return given
    raise InputError(f"'{parameter.name}' is written, so it must be a writable array in native byte order")


def _view(array: NDArray[Any]) -> View:
    return View(
        array.ctypes.data, array.dtype.name, array.shape, [s // array.itemsize for s in array.strides]
    )


def run(native: Native, arguments: Arguments) -> list[Any]:
    """Gives the outputs."""
    foreign = [hasattr(t, "__dlpack__") and not isinstance(t, np.ndarray) for t in arguments.tensors]
    tensors = [np.from_dlpack(t) if is_so else t for t, is_so in zip(arguments.tensors, foreign, strict=True)]
    pairs = zip(native.tensors, tensors, strict=True)
    given = [(_output if parameter.written else _input)(parameter, tensor) for parameter, tensor in pairs]
    arrays = [
        np.zeros(shape, _held_as(p)) if array is None else array
        for p, array, shape in zip(native.tensors, given, native.shapes(given, arguments.sizes), strict=True)
    ]
    native.emulate(native.pack(list(map(_view, arrays)), arguments.sizes, arguments.scalars), repack=True)
    return [array for parameter, array in zip(native.tensors, arrays, strict=True) if parameter.written]
