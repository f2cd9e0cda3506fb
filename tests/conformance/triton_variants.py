"""Attention in Triton with a choice of score mods, compiled for Hopper with no GPU.

usage: triton_variants.py VARIANT KEYS_A_TRIP STAGES OUTPUT.ptx
"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

WARPS = 8


@triton.jit
def modified(scores, head, queries, keys, VARIANT: tl.constexpr):
    if VARIANT == "relative":
        scores += queries - keys
    if VARIANT == "alibi":
        scores += (keys - queries) * tl.exp2(-(head + 1) * 0.25)
    if VARIANT == "softcap":
        bent = tl.inline_asm_elementwise(
            "tanh.approx.f32 $0, $1;", "=f,f", [scores * 0.05], tl.float32, True, 1
        )
        scores = bent * 20.0
    return scores


@triton.jit
def attention(q, k, v, o, scale, length, seed, BN: tl.constexpr, VARIANT: tl.constexpr):
    head, first = tl.program_id(1), tl.program_id(0) * 128
    queries = first + tl.arange(0, 128)[:, None]
    own = q.load([head * length + first, 0])
    peak = tl.full((128,), -float("inf"), tl.float32)
    mass = tl.zeros((128,), tl.float32)
    mixture = tl.zeros((128, 128), tl.float32)
    for start in tl.range(0, length, BN):
        keys = start + tl.arange(0, BN)[None, :]
        scores = tl.dot(own, k.load([head * length + start, 0]).T) * scale
        scores = modified(scores, head, queries, keys, VARIANT) * 1.442695041
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        mass = decay * mass + tl.sum(weights, 1)
        if VARIANT == "dropout":
            weights = tl.where(tl.rand(seed + head, queries * length + keys) >= 0.1, weights / 0.9, 0)
        mixture = tl.dot(
            weights.to(tl.bfloat16), v.load([head * length + start, 0]), decay[:, None] * mixture
        )
        peak = higher
    o.store([head * length + first, 0], (mixture / mass[:, None]).to(tl.bfloat16))


def main(variant: str, keys: str, stages: str, output: str) -> None:
    maps = [f"tensordesc<bf16[{rows}, 128]>" for rows in (128, keys, keys, 128)]
    types = [*maps, "fp32", "i32", "i32", "constexpr", "constexpr"]
    source = ASTSource(
        attention, dict(zip(attention.arg_names, types, strict=True)), {"BN": int(keys), "VARIANT": variant}
    )
    options = {"num_warps": WARPS, "num_stages": int(stages)}
    Path(output).write_text(triton.compile(source, GPUTarget("cuda", 90, 32), options).asm["ptx"])


if __name__ == "__main__":
    main(*sys.argv[1:])
