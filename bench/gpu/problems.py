"""Each contest's random tensors, its reference in float32, and each entrant's way to compute it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention, silu

from .contests import HEAD_SIZE, Contest

if TYPE_CHECKING:
    from .triton_kernels import Call, Shape

# Starts the work, and gives the outputs in the order of `expected`.
Work = Callable[[], list[Tensor]]

SCALE = HEAD_SIZE**-0.5
CAP = 30.0


class Device(Protocol):
    name: str
    attention_backend: SDPBackend


@dataclass
class Problem:
    tensors: dict[str, Tensor]  # by the names of our kernel file
    numbers: dict[str, float]  # its sizes and scalars
    outputs: list[str]
    expected: list[Tensor]
    library: Callable[[], Work] | None = None  # prepares cuBLAS's or cuDNN's work
    triton: "Callable[[Shape], Call] | None" = None
    around: Callable[[Work], Work] = lambda work: work  # adds what our kernel needs before and after it


def random(device: Device, dtype: torch.dtype, *shape: int, scale: float = 1) -> Tensor:
    return (torch.randn(shape, device=device.name) * scale).to(dtype)


def gemm(contest: Contest, device: Device) -> Problem:
    m, n, k = contest.sizes
    a, b, c = (random(device, torch.bfloat16, *shape) for shape in [(m, k), (n, k), (m, n)])
    return Problem(
        {"A": a, "B": b, "C": c},
        {"M": m, "N": n, "K": k},
        ["C"],
        [a.float() @ b.float().T],
        library=lambda: lambda: [torch.matmul(a, b.T, out=c)],
        triton=lambda shape: shape.gemm(a, b, c),
    )


def swiglu(contest: Contest, device: Device) -> Problem:
    m, n, k = contest.sizes
    x, y = random(device, torch.bfloat16, m, k), random(device, torch.bfloat16, m, n)
    g, u = (random(device, torch.bfloat16, k, n, scale=k**-0.5) for _ in range(2))
    return Problem(
        {"X": x, "G": g, "U": u, "Y": y},
        {"M": m, "N": n, "K": k},
        ["Y"],
        [silu(x.float() @ g.float()) * (x.float() @ u.float())],
        library=lambda: lambda: [torch.mul(silu(x @ g), x @ u, out=y)],
        triton=lambda shape: shape.swiglu(x, g, u, y),
    )


def logits_of(q: Tensor, k: Tensor, cap: float = 0, causal: bool = False) -> Tensor:
    """Of one head. Those of all would not fit in memory."""
    logits: Tensor = (q.float() * SCALE) @ k.float().T
    if cap:
        logits = cap * torch.tanh(logits / cap)
    if causal:
        positions = torch.arange(len(q), device=q.device)
        logits.masked_fill_(positions[:, None] < positions[None, :], -torch.inf)
    return logits


def each_head(contest: Contest) -> list[tuple[int, int]]:
    return [(batch, head) for batch in range(contest.sizes[0]) for head in range(contest.sizes[1])]


def fused_attention(device: Device, q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """With one backend allowed, PyTorch raises an error rather than take another."""
    with sdpa_kernel(device.attention_backend):
        return scaled_dot_product_attention(q, k, v, is_causal=causal, scale=SCALE)


def attention(contest: Contest, device: Device) -> Problem:
    batches, heads, length = contest.sizes
    causal, cap = contest.example == "attention_causal", CAP * (contest.example == "attention_softcap")
    dtype = torch.float16 if contest.example == "attention" else torch.bfloat16
    shape = (batches, length, heads, HEAD_SIZE) if causal else (batches, heads, length, HEAD_SIZE)

    def by_head(tensor: Tensor) -> Tensor:
        """Swaps between the kernel file's layout and [batch, head, position, D]."""
        return tensor.transpose(1, 2) if causal else tensor

    # Larger queries make the cap matter, so that a kernel without it fails.
    tensors = {name: random(device, dtype, *shape, scale=4 if cap and name == "Q" else 1) for name in "QKVO"}
    q, k, v, o = tensors.values()
    expected = torch.empty(shape, device=device.name)
    for head in each_head(contest):
        weights = logits_of(by_head(q)[head], by_head(k)[head], cap, causal).softmax(-1)
        by_head(expected)[head] = weights @ by_head(v)[head].float()
    numbers = {"B": batches, "SQ": length, "SK": length, "scale": SCALE} | ({"cap": cap} if cap else {})
    numbers |= {"HK": heads, "G": 1, "WINDOW": length} if causal else {"H": heads}
    if causal:
        tensors["LSE"] = torch.empty(contest.sizes, device=device.name)
    return Problem(
        tensors,
        numbers,
        ["O"],
        [expected],
        library=lambda: (
            lambda: [by_head(fused_attention(device, by_head(q), by_head(k), by_head(v), causal))]
        ),
        triton=lambda tile: tile.attention([q, k, v, o], SCALE, cap, causal),
    )


def attention_backward(contest: Contest, device: Device) -> Problem:
    shape = (*contest.sizes, HEAD_SIZE)
    q, k, v, do, o, dk, dv = (random(device, torch.float16, *shape) for _ in range(7))
    dq, *expected = (torch.empty(shape, device=device.name) for _ in range(4))
    lse, delta = (torch.empty(contest.sizes, device=device.name) for _ in range(2))
    for head in each_head(contest):
        leaves = [tensor[head].float().requires_grad_() for tensor in (q, k, v)]
        logits = logits_of(leaves[0], leaves[1])
        result = logits.softmax(-1) @ leaves[2]
        o[head], lse[head] = result.detach(), logits.detach().logsumexp(-1)
        for whole, part in zip(expected, torch.autograd.grad(result, leaves, do[head].float()), strict=True):
            whole[head] = part

    def library() -> Work:
        leaves = [tensor.detach().requires_grad_() for tensor in (q, k, v)]
        result = fused_attention(device, leaves[0], leaves[1], leaves[2])
        return lambda: list(torch.autograd.grad(result, leaves, do, retain_graph=True))

    def around(kernel: Work) -> Work:
        """cuDNN's time includes these steps, so ours does."""

        def work() -> list[Tensor]:
            torch.sum(do * o, -1, dtype=torch.float32, out=delta)
            dq.zero_()
            kernel()
            return [dq.half(), dk, dv]

        return work

    tensors = {"Q": q, "K": k, "V": v, "DO": do, "LSE": lse, "DELTA": delta, "DQ": dq, "DK": dk, "DV": dv}
    numbers = {"B": shape[0], "H": shape[1], "SQ": shape[2], "SK": shape[2], "scale": SCALE}
    return Problem(tensors, numbers, ["DQ", "DK", "DV"], expected, library, around=around)


def make_problem(contest: Contest, device: Device) -> Problem:
    torch.manual_seed(0)
    makers = {"gemm": gemm, "swiglu": swiglu, "attention_backward": attention_backward}
    return makers.get(contest.example, attention)(contest, device)
