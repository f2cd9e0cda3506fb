"""twillc's other commands, on the file and the options of a compiled kernel."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_char_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._context import Context, InputError, in_python_terms
from ._library import FOR_BENCH, FOR_COMPILE, FOR_EXPLAIN, FOR_RUN, FOR_TUNE, library
from ._native import Arguments, Native, Parameter
from ._schedule import Schedule


class Report(str):
    """A text that a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def _options_for(command: int) -> set[str]:
    names, index = set(), 0
    while option := library.twill_option(index):
        names |= {option[0].name.decode()} if option[0].commands & command else set()
        index += 1
    return names


def _context(native: Native, command: int, defines: Mapping[str, object]) -> Context:
    taken = _options_for(command)
    options = {name: value for name, value in native.options.items() if name.replace("_", "-") in taken}
    context = Context(options)
    context.set("define", {**native.params, **defines})
    if (
        command != FOR_TUNE
        and not {"schedule", "tuned"} & options.keys()
        and not str(native.source).endswith(".json")
    ):
        context.set("fit", True)
    return context


def defines_of(native: Native, arguments: Arguments) -> dict[str, object]:
    """The sizes and scalars of a call, which may have no tensors."""
    sizes = arguments.sizes
    if any(tensor is not None for tensor in arguments.tensors):
        tensors = [t if t is None or hasattr(t, "shape") else np.asarray(t) for t in arguments.tensors]
        sizes = native.infer(tensors, sizes).sizes[: len(sizes)]
    numbers = [*zip(native.sizes, sizes, strict=True), *zip(native.scalars, arguments.scalars, strict=True)]
    return {name: value for name, value in numbers if value is not None}


def schedule(native: Native) -> Schedule:
    context = _context(native, FOR_COMPILE, {})
    context.wait_for(library.twill_solve, context.use(native.source))
    return Schedule(context)


def explain(native: Native, arguments: Arguments) -> Report:
    context = _context(native, FOR_EXPLAIN, defines_of(native, arguments))
    context.wait_for(library.twill_explain, context.use(native.source))
    return Report(in_python_terms(context.output().decode()))


def predict(native: Native, arguments: Arguments) -> dict[str, Any]:
    context = _context(native, FOR_BENCH, defines_of(native, arguments))
    context.set("format", "json")
    context.set("predict", True)
    context.wait_for(library.twill_bench, context.use(native.source))
    prediction: dict[str, Any] = json.loads(context.output())["predicted"]
    return prediction


def _elements(parameter: Parameter, tensor: Any) -> NDArray[Any]:
    """As a .npy file has them."""
    if hasattr(tensor, "data_ptr"):
        tensor = tensor.detach().cpu()
        tensor = tensor.float() if tensor.is_floating_point() else tensor
    array = np.asarray(tensor)
    if parameter.type == "e2m1":
        raise InputError(
            f"'{parameter.name}' is packed, so check() takes no values for it; call it with no tensors"
        )
    if parameter.type == "u4":
        return np.stack([array & 15, array >> 4], -1).reshape(*array.shape[:-1], -1)
    return array


def _give(context: Context, option: str, folder: str, tensors: Sequence[tuple[Parameter, Any]]) -> None:
    for parameter, tensor in tensors:
        if tensor is not None:
            path = Path(folder, f"{option}_{parameter.name}.npy")
            np.save(path, _elements(parameter, tensor))
            context.set(option, {parameter.name: path})


def check(native: Native, arguments: Arguments, expected: Callable[[], Any] | None) -> Report:
    context = _context(native, FOR_RUN, defines_of(native, arguments))
    with tempfile.TemporaryDirectory() as folder:
        _give(context, "in", folder, list(zip(native.tensors, arguments.tensors, strict=True)))
        if expected:
            results, outputs = expected(), [parameter for parameter in native.tensors if parameter.written]
            results = results if isinstance(results, tuple) else (results,)
            if len(results) > len(outputs):
                raise InputError(
                    f"`against` gives {len(results)} results, and {native.name} has {len(outputs)}"
                )
            _give(context, "expect", folder, list(zip(outputs, results, strict=False)))
        context.wait_for(library.twill_run, context.use(native.source))
    return Report(in_python_terms(context.output().decode()))


def tune(native: Native, arguments: Arguments, top: int) -> tuple[Native, Report]:
    """Gives the best kernel, and the ranking."""
    context = _context(native, FOR_TUNE, defines_of(native, arguments))
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "tuned.json")
        context.set("output", result)
        context.set("top", top)
        context.wait_for(library.twill_tune, (c_char_p * 1)(context.use(native.source)), 1)
        best = json.loads(result.read_text())["candidates"][0]
    options = {name: value for name, value in native.options.items() if name not in ("auto", "tuned")}
    options["cluster"] = best["cluster"]
    return Native(native.source, options, {**native.params, **best["params"]}), Report(
        context.output().decode()
    )
