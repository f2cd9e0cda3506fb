"""Launches a kernel on the GPU tensors of any library that speaks DLPack, on CUDA's default stream."""

import ctypes
import math
import weakref
from typing import Any

import numpy as np

from ._context import InputError
from ._native import Arguments, Native, View

CPU, CUDA = 1, 2
DEFAULT_STREAM = 1  # as the protocol numbers it
_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_NAMED = {6: "bool", 10: "float8_e4m3fn", 12: "float8_e5m2", 14: "float8_e8m0fnu", 17: "float4_e2m1fn_x2"}

# The last workspace of each kernel, which must outlive its launch.
_workspaces: weakref.WeakKeyDictionary[Native, Any] = weakref.WeakKeyDictionary()
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


def is_on_a_device(tensor: Any) -> bool:
    return hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] != CPU


def _view(tensor: Any) -> View:
    """The capsule is not consumed, so the tensor stays its owner's."""
    capsule = tensor.__dlpack__(stream=DEFAULT_STREAM)
    found = DLTensor.from_address(_pointer_in(capsule, b"dltensor"))
    shape = found.shape[: found.rank]
    strides = (
        found.strides[: found.rank]
        if found.strides
        else [math.prod(shape[d + 1 :]) for d in range(found.rank)]
    )
    dtype = _NAMED.get(found.code) or f"{_FAMILIES.get(found.code, 'unknown')}{found.bits}"
    return View(found.data + found.byte_offset, dtype, shape, strides)


def _library_of(tensor: Any, needed: str) -> Any:
    if not hasattr(tensor, "__array_namespace__"):
        raise InputError(f"{needed} cannot be made, as {type(tensor).__name__} has no __array_namespace__")
    return tensor.__array_namespace__()


def run(native: Native, arguments: Arguments) -> list[Any]:
    """Gives the outputs."""
    given = [tensor for tensor in arguments.tensors if tensor is not None]
    like, tensors = given[0], list(arguments.tensors)
    kind, device = like.__dlpack_device__()
    if kind != CUDA or any(tuple(tensor.__dlpack_device__()) != (kind, device) for tensor in given):
        raise InputError("tensors must all be on one CUDA device, or all on the CPU")
    shapes = native.shapes([None if t is None else _view(t) for t in tensors], arguments.sizes)
    for t, parameter in enumerate(native.tensors):
        if tensors[t] is None:
            library = _library_of(like, f"the output '{parameter.name}'")
            make = library.empty if parameter.covered else library.zeros
            tensors[t] = make(tuple(shapes[t]), dtype=getattr(library, parameter.dtype), device=like.device)
    call = native.pack(list(map(_view, tensors)), arguments.sizes, arguments.scalars)
    workspace = 0
    if any(parameter.table for parameter in native.tensors):
        raise InputError("a plan that reads a tensor's values needs PyTorch's tensors; use tiles='steal'")
    if native.planned or native.takes_zeros:
        content = np.frombuffer(
            native.plan(call, device) if native.planned else bytes(native.zeros(call)), "u1"
        )
        _workspaces[native] = _library_of(like, "the workspace").asarray(content, device=like.device)
        workspace = _view(_workspaces[native]).address
    native.launch(call, device, 0, workspace)
    return [tensor for parameter, tensor in zip(native.tensors, tensors, strict=True) if parameter.written]
