"""Where a contest is held: on the GPU, or for a rehearsal on the CPU and in the emulator."""

import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import torch
from common import EXAMPLES
from torch import Tensor
from torch.nn.attention import SDPBackend
from twill._native import Native, View

from .problems import Problem
from .worker import Setting, wait_for_gpu

if TYPE_CHECKING:
    from .triton_kernels import Call

MOST_SHARED_BYTES = 227 << 10
EMULATED_SMS = 4

Launch = Callable[[], object]


def view_of(tensor: Tensor) -> View:
    return View(tensor.data_ptr(), str(tensor.dtype).removeprefix("torch."), tensor.shape, tensor.stride())


class Gpu:
    name = "cuda"
    attention_backend = SDPBackend.CUDNN_ATTENTION
    warm_up_ms, timed_ms = 100, 200
    least_repeats, most_repeats = 10, 300
    cache_bytes = 256 << 20  # at least twice the L2 of either chip
    # Before a batch of launches the cache is cleared `head_start` times, while the host queues the batch.
    batch, head_start = 50, 200

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.flush = torch.empty(self.cache_bytes // 4, dtype=torch.int32, device=self.name)

    def clear_cache(self) -> None:
        self.flush.zero_()

    def event(self) -> Any:
        return torch.cuda.Event(enable_timing=True)

    def wait(self) -> None:
        wait_for_gpu()

    def compile_ours(
        self, example: str, words: str, problem: Problem, **options: object
    ) -> tuple[Native, Any]:
        """Gives the kernel and its call.

        This is the layer below twill.compile, as a C program has it: it serves any version of PyTorch.
        """
        params: dict[str, Any] = {}
        for word in words.split():
            name, value = word[2:].split("=")
            (params if word.startswith("-D") else options)[name] = value
        kernel = Native(EXAMPLES / f"{example}.yaml", {**options, "machine": self.setting.machine}, params)
        views = [view_of(problem.tensors[tensor.name]) for tensor in kernel.tensors]
        sizes = [int(problem.numbers[name]) for name in kernel.sizes]
        return kernel, kernel.pack(views, sizes, [problem.numbers[name] for name in kernel.scalars])

    def bind_ours(self, example: str, words: str, problem: Problem) -> Launch:
        kernel, call = self.compile_ours(example, words, problem)
        # Blocks steal work tiles through the workspace, and leave it zeroed.
        workspace = torch.zeros(kernel.zeros(call), dtype=torch.uint8, device=self.name)
        ordinal, stream = torch.cuda.current_device(), torch.cuda.current_stream().cuda_stream
        return lambda: kernel.launch(call, ordinal, stream, workspace.data_ptr())

    def bind_triton(self, call: "Call") -> Launch:
        import triton

        triton.set_allocator(
            lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda")
        )
        call.kernel.warmup(*call.arguments, grid=call.grid, **call.options)
        return lambda: call.kernel[call.grid](*call.arguments, **call.options)


class HostEvent:
    def record(self) -> None:
        self.time = time.perf_counter()

    def query(self) -> bool:
        return False

    def elapsed_time(self, end: "HostEvent") -> float:
        return 1e3 * (end.time - self.time)


def triton_arguments(call: "Call", kernel: Any) -> tuple[list[Any], dict[str, Tensor]]:
    """Triton passes a tensor map with its shape and strides, and two scratch buffers at the end."""
    import numpy as np
    from device import Map

    arguments: list[Any] = []
    tensors, maps = {}, iter(kernel.metadata.tensordesc_meta or [])
    for (name, kind), value in zip(kernel.src.signature.items(), call.arguments, strict=True):
        if kind.startswith("tensordesc"):
            facts, tensors[name] = next(maps), value.base
            element = "f16" if value.base.dtype == torch.float16 else "bf16"
            arguments.append(Map(name, element, facts["block_size"][::-1], 16 << facts["swizzle"]))
            arguments += [*map(np.int32, value.shape), *map(np.int64, value.strides)]
        elif kind.startswith("*"):
            tensors[name] = value
            arguments.append(name)
        elif kind != "constexpr":
            arguments.append({"i32": np.int32, "fp32": np.float32}[kind](value))
    return [*arguments, "scratch", np.int64(0)], tensors


class Emulator(Gpu):
    """PyTorch's own kernels for the CPU stand in for cuBLAS and cuDNN."""

    name = "cpu"
    attention_backend = SDPBackend.MATH
    warm_up_ms, timed_ms = 0, 0
    least_repeats = 2
    cache_bytes, head_start = 1 << 10, 1

    def event(self) -> HostEvent:
        return HostEvent()

    def wait(self) -> None:
        pass

    def bind_ours(self, example: str, words: str, problem: Problem) -> Launch:
        kernel, call = self.compile_ours(example, words, problem, sms=EMULATED_SMS)
        return lambda: kernel.emulate(call, repack=False)

    def compile_triton(self, call: "Call") -> Any:
        """`warmup` binds and compiles as a launch does; it asks the driver only these three things."""
        import triton
        from triton.backends.compiler import GPUTarget

        capability = {"h100": 90, "b200": 100}[self.setting.machine]
        driver = SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
        triton.runtime.driver.set_active(driver)
        return call.kernel.warmup(*call.arguments, grid=call.grid, **call.options)

    def bind_triton(self, call: "Call") -> Launch:
        import device
        import numpy as np

        kernel = self.compile_triton(call)
        facts = kernel.metadata
        if facts.shared > MOST_SHARED_BYTES:
            raise RuntimeError(f"the kernel needs {facts.shared} bytes of shared memory")
        arguments, tensors = triton_arguments(call, kernel)
        buffers = {name: tensor.view(torch.int16).numpy() for name, tensor in tensors.items()}
        scratch = np.zeros(facts.global_scratch_size * math.prod(call.grid) + 16, np.uint8)
        shape = {"grid": call.grid, "block": (32 * facts.num_warps,), "shared": facts.shared}
        description = device.Launch({**buffers, "scratch": scratch}, arguments, entry=facts.name, **shape)
        emulator = device.Device(self.setting.build, Path(tempfile.mkdtemp()))

        def launch() -> None:
            result = emulator.run(kernel.asm["ptx"], description, unchecked=True)
            for name, buffer in buffers.items():
                buffer[...] = result[name]

        return launch
