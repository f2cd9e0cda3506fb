"""A kernel as PyTorch ops: on the current stream for CUDA tensors, and in the emulator for CPU tensors."""

import hashlib
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from ._context import InputError
from ._eager import Gpus, Workspaces, view_of
from ._native import Arguments, Native


def _respect_determinism(native: Native) -> None:
    """As PyTorch's own ops do."""
    if not (native.unordered and torch.are_deterministic_algorithms_enabled()):
        return
    message = (
        f"{native.name} does not have a deterministic implementation, since its add_to sums floats in no"
        " fixed order, but you set 'torch.use_deterministic_algorithms(True)'"
    )
    if not torch.is_deterministic_algorithms_warn_only_enabled():
        raise RuntimeError(message)
    warnings.warn(message, stacklevel=2)


class Operator:
    """`pure` allocates all outputs. `into` writes those given to it, and returns empty tensors for them."""

    def __init__(self, native: Native, name: str) -> None:
        self.native = native
        self.inputs = [t for t, parameter in enumerate(native.tensors) if not parameter.written]
        self.outputs = [t for t, parameter in enumerate(native.tensors) if parameter.written]
        self.workspaces = Workspaces(native)
        self.pure, self.into = self._register(name, []), self._register(f"{name}_into", self.outputs)

    def may_be_skipped(self) -> bool:
        """Whether an eager call may go round the ops."""
        if torch.compiler.is_compiling():
            return False
        return not (self.native.unordered and torch.are_deterministic_algorithms_enabled())

    def _register(self, name: str, mutated: list[int]) -> Any:
        native, taken = self.native, self.inputs + mutated
        names = [f"t_{parameter.name}" for parameter in native.tensors]
        arguments = [
            *(f"Tensor(a{t}!)? {names[t]}" if t in mutated else f"Tensor {names[t]}" for t in taken),
            *(f"SymInt? n_{size}" for size in native.sizes),
            *(f"float x_{scalar}" for scalar in native.scalars),
        ]

        def call(values: Sequence[Any], *, real: bool) -> object:
            given = dict(zip(taken, values, strict=False))
            numbers, count = list(values[len(taken) :]), len(native.sizes)
            tensors = [given.get(t) for t in range(len(names))]
            results = self._run(Arguments(tensors, numbers[:count], numbers[count:]), real=real)
            return results[0] if len(results) == 1 else tuple(results)

        op = torch.library.custom_op(
            f"twill::{name}",
            lambda *values: call(values, real=True),
            mutates_args=[names[t] for t in mutated],
            schema=f"({', '.join(arguments)}) -> ({', '.join('Tensor' for _ in self.outputs)})",
            tags=[torch.Tag.needs_exact_strides, *([torch.Tag.cudagraph_unsafe] if native.planned else [])],
        )
        op.register_fake(lambda *values: call(values, real=False))
        return op

    def _run(self, arguments: Arguments, *, real: bool) -> list[torch.Tensor]:
        native, given = self.native, arguments.tensors
        like = next(tensor for tensor in given if tensor is not None)
        tensors, shapes = list(given), native.shapes(given, arguments.sizes)
        for t, parameter in enumerate(native.tensors):
            if given[t] is None:
                make = like.new_empty if parameter.covered else like.new_zeros
                tensors[t] = make(shapes[t], dtype=getattr(torch, parameter.dtype))
            elif given[t].device != like.device:
                raise InputError(
                    f"'{parameter.name}' is on {given[t].device}, but another tensor is on {like.device}"
                )
        if real:
            _respect_determinism(native)
        if real and (index := Gpus.index(like)) is not None:
            self.launch(arguments._replace(tensors=tensors), index)
        elif real and like.is_cpu:
            native.emulate(
                native.pack(list(map(view_of, tensors)), arguments.sizes, arguments.scalars), repack=False
            )
        elif real:
            raise InputError(f"tensors must be on a CUDA device or the CPU, not on {like.device}")
        return [tensors[t] if given[t] is None else like.new_empty(0) for t in self.outputs]

    def launch(self, arguments: Arguments, index: int) -> None:
        native, like = self.native, arguments.tensors[0]
        call = native.pack(list(map(view_of, arguments.tensors)), arguments.sizes, arguments.scalars)
        with torch.cuda.device(like.device):
            stream, workspace = Gpus.stream(index), None
            if native.planned:
                workspace = self.workspaces.plan(arguments, index)
            elif native.takes_zeros:
                workspace = self.workspaces.zeros(native.zeros(call), like.device, stream)
            native.launch(call, index, stream, 0 if workspace is None else workspace.data_ptr())

    def __call__(self, arguments: Arguments) -> list[Any]:
        """Gives the outputs. torch.compile traces this."""
        tensors, sizes, scalars = arguments
        inputs, outputs = [tensors[t] for t in self.inputs], [tensors[t] for t in self.outputs]
        if all(output is None for output in outputs):
            made = self.pure(*inputs, *sizes, *scalars)
        else:
            made = self.into(*inputs, *outputs, *sizes, *scalars)
        made = made if len(outputs) > 1 else [made]
        return [made[i] if output is None else output for i, output in enumerate(outputs)]


# An op is registered for good, so its kernel outlives any graph that captured it.
_operators: dict[str, Operator] = {}
_registering = threading.Lock()


def operator_of(native: Native) -> Operator:
    """The name tells kernels apart, in this process and in the caches of torch.compile."""
    name = f"{native.name}_{hashlib.sha256(native.identity.encode()).hexdigest()[:12]}"
    with _registering:
        if name not in _operators:
            _operators[name] = Operator(native, name)
        return _operators[name]
