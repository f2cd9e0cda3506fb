"""Times launches in a CUDA graph, as a serving engine runs them, and counts the SMs' cycles meanwhile."""

import ctypes
import functools
import math
import statistics
from collections.abc import Callable, Sequence
from ctypes import byref, c_void_p

import torch
from torch import Tensor

from .worker import wait_for_gpu

WARM_UP_MS, TIMED_MS, GRAPH_MS = 60, 100, 2
LEAST_REPLAYS, MOST_LAUNCHES = 5, 200
MOST_SMS = 256

# Each SM has its own counter of cycles, which runs on from one kernel to the next.
STAMP = b"""
.version 8.0
.target sm_90
.address_size 64
.visible .entry stamp(.param .u64 stamps) {
    .reg .u32 sm;
    .reg .u64 base, place, cycles, nanoseconds;
    ld.param.u64 base, [stamps];
    mov.u32 sm, %smid;
    mad.wide.u32 place, sm, 16, base;
    mov.u64 cycles, %clock64;
    mov.u64 nanoseconds, %globaltimer;
    st.v2.u64 [place], {cycles, nanoseconds};
    ret;
}
"""


def call_driver(name: str, *arguments: object) -> None:
    if error := getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments):
        raise RuntimeError(f"{name} gave error {error}")


@functools.cache
def stamp_kernel() -> c_void_p:
    module, function = c_void_p(), c_void_p()
    call_driver("cuModuleLoadData", byref(module), STAMP)
    call_driver("cuModuleGetFunction", byref(function), module, b"stamp")
    return function


def stamp() -> Tensor:
    """Each SM's cycles and nanoseconds when the current stream gets here."""
    stamps = torch.zeros(MOST_SMS, 2, dtype=torch.int64, device="cuda")
    address, stream = c_void_p(stamps.data_ptr()), c_void_p(torch.cuda.current_stream().cuda_stream)
    arguments = (c_void_p * 1)(ctypes.addressof(address))
    call_driver("cuLaunchKernel", stamp_kernel(), MOST_SMS, 1, 1, 1, 1, 1, 0, stream, arguments, None)
    return stamps


def mean_mhz(first: Tensor, last: Tensor) -> float:
    stamped = (first[:, 1] > 0) & (last[:, 1] > 0)
    cycles, nanoseconds = (last - first)[stamped].double().unbind(1)
    return 1e3 * float((cycles / nanoseconds).median())


def capture(launches: Sequence[Callable[[], object]], rounds: int) -> torch.cuda.CUDAGraph:
    """torch.cuda.graph would also collect the garbage, which takes longer than the measurement."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    wait_for_gpu()
    with torch.cuda.stream(stream):
        graph.capture_begin()
        try:
            for launch in [*launches] * rounds:
                launch()
        finally:
            graph.capture_end()
    return graph


def replay(graph: torch.cuda.CUDAGraph, count: int) -> list[float]:
    """The milliseconds of each replay."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(count + 1)]
    events[0].record()
    for event in events[1:]:
        graph.replay()
        event.record()
    wait_for_gpu()
    return [start.elapsed_time(end) for start, end in zip(events, events[1:], strict=False)]


def time_in_graph(launches: Sequence[Callable[[], object]]) -> dict[str, float]:
    """Of one launch. They do the same work, each on its own tensors, and have run once already."""
    estimate = min(replay(capture(launches, 1), 2))
    rounds = max(1, min(round(GRAPH_MS / estimate), MOST_LAUNCHES // len(launches)))
    graph = capture(launches, rounds)
    estimate = min(replay(graph, 2))
    replay(graph, math.ceil(WARM_UP_MS / estimate))
    first = stamp()
    times = replay(graph, max(math.ceil(TIMED_MS / estimate), LEAST_REPLAYS))
    mhz = mean_mhz(first, stamp())
    times = [time / (rounds * len(launches)) for time in times]
    low, *_, high = statistics.quantiles(times, n=10, method="inclusive")
    cycles = statistics.mean(times) * mhz * 1e3
    return {"ms": statistics.median(times), "p10_ms": low, "p90_ms": high, "mhz": mhz, "cycles": cycles}
