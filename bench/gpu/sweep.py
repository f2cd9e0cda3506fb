"""Times the works of the benchmarks, as cases of worker.py, beside PyTorch where it has the same function."""

import math
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from common import save_tables
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from twill._native import Native, Parameter
from work import Work
from works import all_works

from .clock import time_in_graph
from .devices import view_of
from .supervisor import FAILED, OK, Result
from .timing import TOLERANCE, error_of
from .worker import Setting, gpu_to_itself, wait_for_gpu

# Launches take turns over copies of their tensors, so that none finds its inputs in L2.
COPIED_BYTES, MOST_COPIES = 256 << 20, 64

Tensors = dict[str, Tensor]


def causal_attention(tensors: Tensors) -> Tensor:
    query, key, value = (tensors[name].transpose(1, 2) for name in "QKV")
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        result = functional.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
    return result.transpose(1, 2)


# For an example: its output, and PyTorch's way to compute it.
LIBRARY: dict[str, tuple[str, Callable[[Tensors], Tensor]]] = {
    "gemm": ("C", lambda given: given["A"] @ given["B"].T),
    "attention_causal": ("O", causal_attention),
    "rmsnorm": ("Y", lambda given: functional.rms_norm(given["X"], given["G"].shape, given["G"], 1e-5)),
    "softmax": ("Y", lambda given: given["X"].softmax(-1)),
}


def compile_work(work: Work, machine: str) -> tuple[Native, dict[str, int]]:
    """Gives the kernel, and the value of each size."""
    defines = {name: value for name, value in (size.split("=") for size in work.sizes.split())}
    options: dict[str, Any] = {"machine": machine}
    for word in work.options.split():
        name, _, value = word.removeprefix("--").partition("=")
        options[name] = value or True
    with tempfile.TemporaryDirectory() as folder:
        options["in"] = save_tables(folder, work.tables)
        kernel = Native(work.path, options, defines)
    sizes = work.kernel_file.get("sizes", {}) | defines
    return kernel, {name: int(sizes[name]) for name in kernel.sizes}


def make_tensor(parameter: Parameter, shape: list[int], work: Work) -> Tensor:
    """A table's values are repeated to fill it, as those of `--in` or `example` are."""
    dtype = getattr(torch, parameter.dtype)
    given = work.kernel_file["tensors"][parameter.name].get("example")
    given = work.tables.get(parameter.name, given)
    if given is not None:
        return torch.from_numpy(np.resize(np.array(given), shape)).to("cuda", dtype)
    if parameter.type == "e2m1":
        dtype = torch.uint8
    if not dtype.is_floating_point:
        return torch.randint(0, 128, shape, device="cuda", dtype=dtype)
    drawn = torch.randn(shape, device="cuda", dtype=dtype if dtype.itemsize > 1 else torch.float16)
    return drawn.to(dtype)


def make_copies(kernel: Native, sizes: dict[str, int], work: Work) -> list[Tensors]:
    shapes = kernel.shapes([None] * len(kernel.tensors), list(sizes.values()))
    first = {p.name: make_tensor(p, shape, work) for p, shape in zip(kernel.tensors, shapes, strict=True)}
    size = sum(tensor.nbytes for tensor in first.values())
    count = 1 if work.is_cached else min(math.ceil(COPIED_BYTES / size), MOST_COPIES)
    return [first, *({name: tensor.clone() for name, tensor in first.items()} for _ in range(count - 1))]


def bind(kernel: Native, sizes: dict[str, int], tensors: Tensors) -> Callable[[], None]:
    views = [view_of(tensor) for tensor in tensors.values()]
    call = kernel.pack(views, list(sizes.values()), list(kernel.scalars.values()))
    workspace = torch.zeros(kernel.zeros(call), dtype=torch.uint8, device="cuda")
    ordinal = torch.cuda.current_device()
    return lambda: kernel.launch(call, ordinal, torch.cuda.current_stream().cuda_stream, workspace.data_ptr())


def changed_outputs(kernel: Native, tensors: Tensors, earlier: Tensors) -> list[str]:
    """A result that differs from one launch to the next betrays a race."""
    repeatable = [p.name for p in kernel.tensors if p.covered and not p.updated and not kernel.unordered]
    return [
        name
        for name in repeatable
        if not torch.equal(tensors[name].view(torch.uint8), earlier[name].view(torch.uint8))
    ]


def measure(kernel: Native, sizes: dict[str, int], work: Work) -> Result:
    torch.manual_seed(0)
    copies = make_copies(kernel, sizes, work)
    launches = [bind(kernel, sizes, tensors) for tensors in copies]
    tensors = copies[0]
    given = {p.name: tensors[p.name].clone() for p in kernel.tensors if p.updated}
    launches[0]()
    wait_for_gpu()
    earlier = {p.name: tensors[p.name].clone() for p in kernel.tensors if p.covered}
    result: Result = {"status": OK, "summary": kernel.summary, "measured": time_in_graph(launches)}
    for name, tensor in given.items():
        tensors[name].copy_(tensor)
    launches[0]()
    wait_for_gpu()
    if changed := changed_outputs(kernel, tensors, earlier):
        return {"status": FAILED, "detail": f"{', '.join(changed)} changed from one launch to another"}
    if work.path.stem in LIBRARY:
        output, function = LIBRARY[work.path.stem]
        error = error_of(tensors[output], function(tensors).float())
        if error > TOLERANCE:
            return {"status": FAILED, "detail": f"{output} is off by {error:.3g} from PyTorch's"}
        result["library"] = time_in_graph([partial(function, tensors) for tensors in copies])
    return result


def time_work(work: Work, machine: str) -> Result:
    kernel, sizes = compile_work(work, machine)
    with gpu_to_itself():
        return measure(kernel, sizes, work)


def perform(setting: Setting, case: str) -> Result:
    return time_work(all_works(setting.machine)[case], setting.machine)
