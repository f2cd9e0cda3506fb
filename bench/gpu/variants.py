"""Checks and times twill.flex_attention beside PyTorch's own under torch.compile, as cases of worker.py."""

from collections.abc import Callable
from typing import Any

import torch
import torch._functorch.config
import twill
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from .devices import Gpu
from .supervisor import FAILED, OK, Result
from .timing import TOLERANCE, error_of, time_entrant
from .worker import Setting, gpu_shared, gpu_to_itself

SHAPE = (4, 16, 8192, 128)
WINDOW, DOCUMENT = 1024, 1500

Mod = Callable[..., Any]
SCORE_MODS: dict[str, Mod] = {
    "relative": lambda score, b, h, query, key: score + (query - key),
    "alibi": lambda score, b, h, query, key: score + (key - query) * torch.exp2(-(h + 1) * 0.25),
    "softcap": lambda score, b, h, query, key: 20 * torch.tanh(score / 20),
}
MASK_MODS: dict[str, Mod] = {
    "causal": lambda b, h, query, key: key <= query,
    "window": lambda b, h, query, key: (key <= query) & (query - key < WINDOW),
    "documents": lambda b, h, query, key: query // DOCUMENT == key // DOCUMENT,
}


def passes(attention: Mod, tensors: list[Tensor], **mods: object) -> dict[str, Callable[[], list[Tensor]]]:
    """The forward and the backward pass. Each has run once, and so is compiled."""
    *inputs, of_output = tensors
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    output = attention(*leaves, **mods)

    def forward() -> list[Tensor]:
        return [attention(*leaves, **mods).detach()]

    def backward() -> list[Tensor]:
        return list(torch.autograd.grad(output, leaves, of_output, retain_graph=True))

    backward()
    return {"forward": forward, "backward": backward}


def perform(setting: Setting, case: str) -> Result:
    torch.manual_seed(0)
    torch._functorch.config.donated_buffer = False  # or else a backward pass could run only once
    with gpu_shared():
        tensors = [torch.randn(SHAPE, device="cuda", dtype=torch.bfloat16) for _ in range(4)]
        mods: dict[str, object] = {"score_mod": SCORE_MODS.get(case)}
        if case in MASK_MODS:
            mods["block_mask"] = create_block_mask(MASK_MODS[case], None, None, SHAPE[2], SHAPE[2])
        ours = passes(twill.flex_attention, tensors, **mods)
        theirs = passes(torch.compile(flex_attention, dynamic=False), tensors, **mods)
    result: Result = {"status": OK}
    with gpu_to_itself():
        device = Gpu(setting)
        for name, work in ours.items():
            pairs = zip(work(), theirs[name](), strict=True)
            error = max(error_of(own, other.float()) for own, other in pairs)
            if error > 2 * TOLERANCE:  # since both round
                result |= {
                    "status": FAILED,
                    "detail": f"the {name} pass is off by {error:.3g} from PyTorch's",
                }
            times = {"measured": time_entrant(device, work), "library": time_entrant(device, theirs[name])}
            result[name] = {"error": error, **times}
    return result
