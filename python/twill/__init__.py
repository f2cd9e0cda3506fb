"""Twill compiles a tiled loop into a pipelined, warp-specialised CUDA kernel.

`kernel` makes one of a Python function, and `compile` of a file. Either is called with PyTorch
tensors or NumPy arrays. `schedule` gives a loop's schedule.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._context import Error, InputError, MissingError
from ._function import Function, kernel
from ._kernel import Kernel, compile
from ._library import library
from ._schedule import Placement, Schedule, schedule
from .language import (
    Tensor,
    Tile,
    Type,
    Value,
    add_to,
    bf16,
    boolean,
    cdiv,
    ceil,
    colcumsum,
    colmax,
    colmin,
    cols,
    colsum,
    cos,
    e2m1,
    e4m3,
    e5m2,
    e8m0,
    erf,
    exp,
    exp2,
    f16,
    f32,
    floor,
    grid,
    hcat,
    i8,
    i32,
    i64,
    inf,
    interleave,
    inv_tril,
    load,
    log,
    log1p,
    log2,
    mma,
    prev,
    rand,
    rowargmax,
    rowargtopk,
    rowcumsum,
    rowmax,
    rowmin,
    rows,
    rowsum,
    rowtopk,
    rsqrt,
    scaled,
    sigmoid,
    sin,
    sqrt,
    store,
    tanh,
    tf32,
    u4,
    u8,
    vcat,
    where,
)
from .language import range as range

if TYPE_CHECKING:
    from .attention import flex_attention as flex_attention
    from .attention import register_with_transformers as register_with_transformers
    from .attention import scaled_dot_product_attention as scaled_dot_product_attention

# `from twill import *` must not hide Python's own `range`.
__all__ = [
    "Error",
    "Function",
    "InputError",
    "Kernel",
    "MissingError",
    "Placement",
    "Schedule",
    "Tensor",
    "Tile",
    "Type",
    "Value",
    "add_to",
    "bf16",
    "boolean",
    "cdiv",
    "ceil",
    "colcumsum",
    "colmax",
    "colmin",
    "cols",
    "colsum",
    "compile",
    "cos",
    "e2m1",
    "e4m3",
    "e5m2",
    "e8m0",
    "erf",
    "exp",
    "exp2",
    "f16",
    "f32",
    "floor",
    "grid",
    "hcat",
    "i32",
    "i64",
    "i8",
    "inf",
    "interleave",
    "inv_tril",
    "kernel",
    "load",
    "log",
    "log1p",
    "log2",
    "mma",
    "prev",
    "rand",
    "rowargmax",
    "rowargtopk",
    "rowcumsum",
    "rowmax",
    "rowmin",
    "rows",
    "rowsum",
    "rowtopk",
    "rsqrt",
    "scaled",
    "schedule",
    "sigmoid",
    "sin",
    "sqrt",
    "store",
    "tanh",
    "tf32",
    "u4",
    "u8",
    "vcat",
    "where",
]
__version__: str = library.twill_version().decode()


def __getattr__(name: str) -> Any:
    """What needs PyTorch imports it when it is first used."""
    if name not in ("flex_attention", "register_with_transformers", "scaled_dot_product_attention"):
        raise AttributeError(f"module 'twill' has no attribute '{name}'")
    return getattr(importlib.import_module(".attention", __name__), name)
