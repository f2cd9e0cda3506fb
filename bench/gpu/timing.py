"""Checks and times the entrants of a contest, as cases of worker.py."""

import functools
import math
import statistics

import torch
from torch import Tensor

from .contests import CUDNN, OURS, TRITON, Contest, contests
from .devices import Emulator, Gpu
from .problems import Problem, Work, make_problem
from .supervisor import FAILED, OK, Result
from .worker import Setting, Unavailable, gpu_to_itself

# Rounding to bf16 moves a piece by under 1%. Pieces are short, so that one wrong tile cannot hide in a norm.
PIECE, TOLERANCE = 64, 0.03


def prepare(device: Gpu, contest: Contest, problem: Problem, entrant: str) -> tuple[Work, dict[str, object]]:
    """Gives the entrant's work, and the version of its library."""
    family, _, options = entrant.partition(" ")
    versions: dict[str, object] = {}
    if family == OURS:
        launch = device.bind_ours(contest.example, options, problem)
    elif family == TRITON:
        try:
            from . import triton_kernels
        except ImportError as error:
            raise Unavailable(f"it needs Triton 3.4 or later: {error}") from error
        assert problem.triton
        launch = device.bind_triton(problem.triton(triton_kernels.Shape(options)))
        versions["triton"] = triton_kernels.VERSION
    else:
        assert problem.library
        if family == CUDNN and device.name == "cuda":
            versions["cudnn"] = torch.backends.cudnn.version()
        with gpu_to_itself():
            work = problem.library()
            device.wait()
        return work, versions
    outputs = [problem.tensors[name] for name in problem.outputs]

    def launch_for_outputs() -> list[Tensor]:
        launch()
        return outputs

    return problem.around(launch_for_outputs), versions


def error_of(result: Tensor, expected: Tensor) -> float:
    """The worst piece's relative error. A piece that is near zero is judged against a typical one."""
    assert result.shape == expected.shape
    sizes = expected.reshape(-1, PIECE).norm(dim=1)
    errors = (result.float() - expected).reshape(-1, PIECE).norm(dim=1)
    return float((errors / sizes.clamp(min=float(sizes.mean()) / 4)).nan_to_num(nan=1e9, posinf=1e9).max())


def check(device: Gpu, problem: Problem, work: Work) -> float:
    for name in problem.outputs:
        problem.tensors[name].fill_(torch.nan)
    results = work()
    device.wait()
    return max(error_of(*pair) for pair in zip(results, problem.expected, strict=True))


def time_batch(device: Gpu, work: Work, count: int) -> list[float]:
    """Milliseconds of the launches that the host had queued whole before the GPU reached them.

    Any other may include a wait for Python, which differs from one entrant to the next.
    """
    events = [(device.event(), device.event()) for _ in range(count)]
    queued_in_time = []
    for _ in range(device.head_start):
        device.clear_cache()
    for start, end in events:
        device.clear_cache()
        start.record()
        work()
        end.record()
        if not start.query():
            queued_in_time.append((start, end))
    device.wait()
    return [start.elapsed_time(end) for start, end in queued_in_time]


def time_series(device: Gpu, work: Work, count: int) -> list[float]:
    batches = [min(device.batch, count - first) for first in range(0, count, device.batch)]
    return [time for batch in batches for time in time_batch(device, work, batch)]


def time_entrant(device: Gpu, work: Work) -> dict[str, float]:
    estimate = min(time_series(device, work, 2), default=1.0)

    def launches_in(milliseconds: float) -> int:
        return min(math.ceil(milliseconds / max(estimate, 0.01)), device.most_repeats)

    time_series(device, work, launches_in(device.warm_up_ms))
    times = time_series(device, work, max(launches_in(device.timed_ms), device.least_repeats))
    if 2 * len(times) < device.least_repeats:
        raise Unavailable("the host could not keep ahead of the GPU, so no time is the kernel's alone")
    low, *_, high = statistics.quantiles(times, n=10, method="inclusive")
    return {"median_ms": statistics.median(times), "p10_ms": low, "p90_ms": high, "repeats": len(times)}


@functools.cache
def set_up(setting: Setting, contest: Contest) -> tuple[Gpu, Problem]:
    with gpu_to_itself():
        device = Emulator(setting) if setting.device == "emulator" else Gpu(setting)
        problem = make_problem(contest, device)
        device.wait()
    return device, problem


def find_case(setting: Setting, case: str) -> tuple[Contest, str]:
    headline, others = contests(setting.device == "emulator")
    name, _, entrant = case.partition(", ")
    return next(contest for contest in headline + others if contest.name == name), entrant


def perform(setting: Setting, case: str) -> Result:
    contest, entrant = find_case(setting, case)
    device, problem = set_up(setting, contest)
    work, versions = prepare(device, contest, problem, entrant)
    with gpu_to_itself():
        error, times = check(device, problem, work), {}
        if error <= TOLERANCE:
            times = time_entrant(device, work)
            error = max(error, check(device, problem, work))  # a race may show only at full speed
    result = {"error": error, "versions": versions}
    if error > TOLERANCE:
        return result | {
            "status": FAILED,
            "detail": f"wrong: {PIECE} elements are off by {error:.3g} in norm",
        }
    if setting.device == "emulator":  # its times are the CPU's
        return result | {"status": OK}
    return result | {"status": OK, **times}
