"""Pairs a forward and a backward kernel in autograd, and checks them against PyTorch.

It runs on an H100 or a B200 if there is one, and otherwise in the emulator.
"""

from pathlib import Path
from typing import Any

import torch
import twill
from torch import Tensor

HERE = Path(__file__).parent
D = 64

forward = twill.compile(HERE / "attention_forward.yaml", D=D)
backward = twill.compile(HERE.parent / "attention_backward.yaml", D=D)


class Attention(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """softmax(q @ k.T / sqrt(D)) @ v, for float16 tensors of [batch, heads, length, D]."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor) -> Any:
        out, lse = forward(q, k, v, scale=D**-0.5)
        ctx.save_for_backward(q, k, v, out, lse)
        return out

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v, out, lse = ctx.saved_tensors
        delta = (dout.float() * out.float()).sum(-1)
        dq, dk, dv = backward(q, k, v, dout.contiguous(), lse, delta, scale=D**-0.5)
        return dq.half(), dk, dv


def check(attention: Any, device: str, queries: int = 150, keys: int = 200) -> None:
    torch.manual_seed(0)
    # Projections leave the heads inside the tokens. The kernels take that layout as it is.
    q, k, v, dout = (
        torch.randn(1, length, 2, D, device=device).half().transpose(1, 2).requires_grad_()
        for length in (queries, keys, keys, queries)
    )
    ours = attention(q, k, v)
    theirs = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float()).half()
    results = [(out, *torch.autograd.grad(out, (q, k, v), dout)) for out in (ours, theirs)]
    for name, got, expected in zip(("out", "dq", "dk", "dv"), *results, strict=True):
        torch.testing.assert_close(got, expected, atol=2e-3, rtol=2e-3)
        print(f"{name}: within {(got - expected).abs().max():.1e} of PyTorch")


if __name__ == "__main__":
    gpu = torch.cuda.is_available() and torch.cuda.get_device_capability() in ((9, 0), (10, 0))
    check(Attention.apply, "cuda" if gpu else "cpu")
