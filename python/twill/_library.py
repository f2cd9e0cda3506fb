"""twill.h, as ctypes spells it."""

import functools
import os
from ctypes import (
    CDLL,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
)
from pathlib import Path
from typing import Any

from ._files import LIBRARY, nvidia_folders, z3_folders

MAX_RANK = 8
LOADER = -1
FOR_RUN, FOR_BENCH, FOR_COMPILE, FOR_EXPLAIN, FOR_TUNE = 1, 2, 8, 32, 128


class TwillOption(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("letter", c_char),
        ("value", c_char_p),
        ("help", c_char_p),
        ("commands", c_int),
    ]


class TwillPlacement(Structure):
    _fields_ = [("name", c_char_p), ("start", c_int64), ("stage", c_int), ("group", c_int)]


class TwillSchedule(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("ii", c_int64),
        ("bound", c_int64),
        ("optimal", c_bool),
        ("stages", c_int),
        ("op_count", c_int),
        ("ops", POINTER(TwillPlacement)),
    ]


class TwillParameter(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", c_char_p),
        ("rank", c_int),
        ("sizes", c_int * MAX_RANK),
        ("extents", c_int64 * MAX_RANK),
        ("alignment", c_int),
        ("written", c_bool),
        ("table", c_bool),
    ]


class TwillSignature(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("cuda", c_char_p),
        ("arch", c_char_p),
        ("cubin", c_void_p),
        ("cubin_size", c_size_t),
        ("tensor_count", c_int),
        ("size_count", c_int),
        ("scalar_count", c_int),
        ("tensors", POINTER(TwillParameter)),
        ("sizes", POINTER(c_char_p)),
        ("scalars", POINTER(c_char_p)),
        ("scalar_defaults", POINTER(c_float)),
        ("planned", c_bool),
        ("zeros", c_size_t),
        ("unordered", c_bool),
        ("split", c_bool),
        ("updated", POINTER(c_bool)),
        ("covered", POINTER(c_bool)),
        ("registers", c_int),
        ("spill_bytes", c_int),
        ("summary", c_char_p),
    ]


class TwillTensor(Structure):
    _fields_ = [
        ("data", c_void_p),
        ("type", c_char_p),
        ("rank", c_int),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
    ]


class TwillCall(Structure):
    _fields_ = [("tensors", POINTER(TwillTensor)), ("sizes", POINTER(c_int32)), ("scalars", POINTER(c_float))]


_CALL = [c_void_p, c_void_p, POINTER(TwillCall)]
_FUNCTIONS: dict[str, list[Any]] = {  # the result, and then the arguments
    "version": [c_char_p],
    "new": [c_void_p],
    "free": [None, c_void_p],
    "cancel": [None, c_void_p],
    "set": [c_int, c_void_p, c_char_p, c_char_p],
    "use_text": [c_int, c_void_p, c_char_p, c_char_p, c_size_t],
    "solve": [c_int, c_void_p, c_char_p],
    "run": [c_int, c_void_p, c_char_p],
    "bench": [c_int, c_void_p, c_char_p],
    "explain": [c_int, c_void_p, c_char_p],
    "tune": [c_int, c_void_p, POINTER(c_char_p), c_int],
    "option": [POINTER(TwillOption), c_int],
    "schedule": [POINTER(TwillSchedule), c_void_p],
    "emit": [c_int, c_void_p, c_char_p],
    "output": [c_void_p, c_void_p, POINTER(c_size_t)],
    "summary": [c_char_p, c_void_p],
    "error": [c_char_p, c_void_p],
    "kernel_new": [c_int, c_void_p, c_char_p, c_char_p, POINTER(c_void_p)],
    "kernel_free": [None, c_void_p],
    "kernel_signature": [POINTER(TwillSignature), c_void_p],
    "kernel_infer": [c_int, *_CALL],
    "kernel_launch": [c_int, *_CALL, c_int, c_void_p, c_void_p],
    "kernel_plan": [c_int, *_CALL, c_int],
    "kernel_zeros": [c_int, *_CALL, POINTER(c_size_t)],
    "kernel_emulate": [c_int, *_CALL, c_bool],
}


def _preload(folders: list[Path], *patterns: str) -> None:
    """The loader finds a library by its name alone once it is loaded."""
    for pattern in patterns:
        for folder in folders:
            for path in folder.glob(pattern):
                CDLL(str(path))


@functools.cache
def load_compilers() -> None:
    if not os.environ.get("TWILL_NVRTC"):
        _preload(nvidia_folders(), "libnvrtc-builtins.so.*", "libnvrtc.so.*", "libnvJitLink.so.*")


def _load() -> CDLL:
    chosen = os.environ.get("TWILL_LIBRARY")
    if not chosen:
        _preload(z3_folders(), "libz3.so")
    loaded = CDLL(chosen or str(LIBRARY))
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(loaded, f"twill_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()
