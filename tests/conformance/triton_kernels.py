"""Kernels in Triton, compiled with no GPU for Hopper, or for Blackwell if the name starts so.

usage: triton_kernels.py NAME OUTPUT.json

The output has the PTX and what a launcher needs. It is a program of its own because a compiler pass that
fails takes the interpreter with it.
"""

import json
import sys
from pathlib import Path

import gluon_kernels
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource


@triton.jit
def gemm(a, b, c, depth, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPECIALISE: tl.constexpr):
    """c = a b^T"""
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float32)
    for step in tl.range(0, tl.maximum(tl.cdiv(depth, BK), 1), warp_specialize=SPECIALISE):
        total = tl.dot(a.load([row, step * BK]), b.load([column, step * BK]).T, total)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def gemm_of_integers(a, b, c, depth, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.int32)
    for start in tl.range(0, depth, BK):
        total = tl.dot(a.load([row, start]), b.load([column, start]).T, total, out_dtype=tl.int32)
    c.store([row, column], total.to(tl.float32))


@triton.jit
def gemm_transposed(a, b, c, depth, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c += a^T b, which makes both operands MN-major and the store a reduction."""
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float32)
    for start in tl.range(0, depth, BK):
        total = tl.dot(a.load([start, row]).T, b.load([start, column]), total)
    c.atomic_add([row, column], total)


@triton.jit
def gemm_pointers(a, b, c, depth, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c = a b^T for one column of tiles, with no tensor maps: threads copy and swizzle."""
    rows, columns, steps = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, BK)
    total = tl.zeros((BM, BN), tl.float32)
    for start in tl.range(0, depth, BK):
        left = tl.load(a + rows[:, None] * depth + start + steps[None, :])
        right = tl.load(b + columns[None, :] * depth + start + steps[:, None])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * BN + columns[None, :], total)


@triton.jit
def gemm_from_registers(a, b, c, depth, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c = (2a) b^T; the doubling brings a into registers."""
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float32)
    for start in tl.range(0, depth, BK):
        doubled = (a.load([row, start]).to(tl.float32) * 2).to(a.dtype)
        total = tl.dot(doubled, b.load([column, start]).T, total)
    c.store([row, column], total)


@triton.jit
def gemm_of_listed_rows(a, b, c, sources, targets, depth, BM: tl.constexpr, BK: tl.constexpr):
    """c[targets] = a[sources] b^T, by TMA's gather and scatter."""
    places = tl.program_id(0) * BM + tl.arange(0, BM)
    rows = tl.load(sources + places)
    total = tl.zeros((BM, 64), tl.float32)
    for start in tl.range(0, depth, BK):
        total = tl.dot(a.gather(rows, start), b.load([0, start]).T, total)
    c.scatter(total, tl.load(targets + places), 0)


@triton.jit
def attention(
    q,
    k,
    v,
    o,
    scale,
    keys,
    BM: tl.constexpr,
    BN: tl.constexpr,
    D: tl.constexpr,
    SPECIALISE: tl.constexpr,
    DROPOUT: tl.constexpr,
):
    """The heads lie one below another, each with as many queries as keys. `scale` is for powers of two.

    Dropout takes `keys` for its seed, which the compiler does not know.
    """
    head = tl.program_id(1) * keys
    queries = q.load([head + tl.program_id(0) * BM, 0])
    peak = tl.full((BM,), -float("inf"), tl.float32)
    mass = tl.zeros((BM,), tl.float32)
    mixture = tl.zeros((BM, D), tl.float32)
    for key in tl.range(0, keys, BN, warp_specialize=SPECIALISE):
        scores = tl.dot(queries, k.load([head + key, 0]).T)
        higher = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights, decay = tl.math.exp2(scores * scale - higher[:, None]), tl.math.exp2(peak - higher)
        mass = decay * mass + tl.sum(weights, 1)
        if DROPOUT > 0:
            rows = head + tl.program_id(0) * BM + tl.arange(0, BM)
            counters = rows[:, None] * keys + key + tl.arange(0, BN)[None, :]
            weights = tl.where(tl.rand(keys, counters) >= DROPOUT, weights, 0)
        mixture = tl.dot(weights.to(tl.bfloat16), v.load([head + key, 0]), decay[:, None] * mixture)
        peak = higher
    o.store([head + tl.program_id(0) * BM, 0], (mixture / mass[:, None]).to(tl.bfloat16))


@triton.jit
def block_scales(atoms, step, ROWS: tl.constexpr, COUNT: tl.constexpr):
    """One trip's scales as a matrix, from cuBLAS's blocked order."""
    loaded = atoms.load([0, 0, step * (COUNT // 4), 0, 0])
    return loaded.reshape(ROWS // 128, COUNT // 4, 32, 4, 4).trans(0, 3, 2, 1, 4).reshape(ROWS, COUNT)


@triton.jit
def gemm_scaled(
    a, b, sa, sb, c, trips, BN: tl.constexpr, BK: tl.constexpr, FORMAT: tl.constexpr, BLOCK: tl.constexpr
):
    """c = scaled(a) scaled(b)^T, for one tile of 128 rows. A trip takes 128 bytes of each row."""
    total = tl.zeros((128, BN), tl.float32)
    for step in tl.range(0, trips):
        left, right = a.load([0, step * 128]), b.load([0, step * 128])
        of_left, of_right = block_scales(sa, step, 128, BK // BLOCK), block_scales(sb, step, BN, BK // BLOCK)
        total = tl.dot_scaled(left, of_left, FORMAT, right.T, of_right, FORMAT, total)
    c.store([0, 0], total)


# Triton specialises warps on Hopper only where the kernel makes its own tensor maps.
@triton.jit
def matrix_map(base, rows, columns, BOX_ROWS: tl.constexpr, BOX_COLUMNS: tl.constexpr):
    return tl.make_tensor_descriptor(base, [rows, columns], [columns, 1], [BOX_ROWS, BOX_COLUMNS])


@triton.jit
def gemm_specialised(a, b, c, depth, rows, columns, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    left, right = matrix_map(a, rows, depth, BM, BK), matrix_map(b, columns, depth, BN, BK)
    gemm(left, right, matrix_map(c, rows, columns, BM, BN), depth, BM, BN, BK, True)


@triton.jit
def attention_specialised(q, k, v, o, scale, keys, rows, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    q_map, o_map = matrix_map(q, rows, D, BM, D), matrix_map(o, rows, D, BM, D)
    k_map, v_map = matrix_map(k, rows, D, BN, D), matrix_map(v, rows, D, BN, D)
    attention(q_map, k_map, v_map, o_map, scale, keys, BM, BN, D, True, 0)


def boxes(kind, *shapes):
    return [f"tensordesc<{kind}[{rows}, {columns}]>" for rows, columns in shapes]


def plain_gemm(kind, m, n, k):
    return gemm, boxes(kind, (m, k), (n, k)) + boxes("fp32", (m, n)) + ["i32"], [m, n, k, False], 4


def integer_gemm(m, n, k):
    return gemm_of_integers, boxes("i8", (m, k), (n, k)) + boxes("fp32", (m, n)) + ["i32"], [m, n, k], 4


def transposed_gemm(kind, m, n, k):
    return gemm_transposed, boxes(kind, (k, m), (k, n)) + boxes("fp32", (m, n)) + ["i32"], [m, n, k], 4


def register_gemm(kind, m, n, k):
    return gemm_from_registers, boxes(kind, (m, k), (n, k)) + boxes("fp32", (m, n)) + ["i32"], [m, n, k], 4


def scaled_gemm(elements, scales, name, depth, block):
    atoms = [f"tensordesc<{scales}[1, {count}, {depth // block // 4}, 2, 256]>" for count in (1, 2)]
    types = boxes(elements, (128, 128), (256, 128)) + atoms + boxes("fp32", (128, 256)) + ["i32"]
    return gemm_scaled, types, [256, depth, name, block], 4


GEMM_TYPES = boxes("bf16", (128, 64), (256, 64), (128, 256)) + ["i32"]
LISTED_TYPES = boxes("fp16", (1, 128), (64, 128)) + boxes("fp32", (1, 64)) + ["*i32", "*i32", "i32"]
ATTENTION_TYPES = boxes("bf16", *[(128, 128)] * 4) + ["fp32", "i32"]
DROPOUT_TYPES = boxes("bf16", (128, 128), (64, 128), (64, 128), (128, 128)) + ["fp32", "i32"]

# name: function, types of its arguments, values of its constants, warps
VARIANTS = {
    "gemm": (gemm, GEMM_TYPES, [128, 256, 64, False], 8),
    "gemm_specialised": (gemm_specialised, ["*bf16"] * 3 + ["i32"] * 3, [128, 256, 64], 4),
    "attention": (attention, ATTENTION_TYPES, [128, 128, 128, False, 0], 8),
    "attention_dropout": (attention, DROPOUT_TYPES, [128, 64, 128, False, 0.1], 8),
    "attention_specialised": (attention_specialised, ["*bf16"] * 4 + ["fp32", "i32", "i32"], [128] * 3, 4),
    "swizzle_64": plain_gemm("fp16", 64, 32, 32),
    "swizzle_32": plain_gemm("fp16", 64, 32, 16),
    "fp8": plain_gemm("fp8e4nv", 64, 32, 128),
    "transposed_128": transposed_gemm("fp16", 64, 128, 32),
    "transposed_64": transposed_gemm("fp16", 64, 32, 32),
    "transposed_32": transposed_gemm("fp16", 64, 16, 32),
    "registers": register_gemm("fp16", 64, 32, 64),
    "registers_pipelined": register_gemm("fp16", 64, 32, 64),
    "registers_fp8": register_gemm("fp8e4nv", 64, 32, 128),
    "pointers": (gemm_pointers, ["*fp16", "*fp16", "*fp32", "i32"], [64, 64, 64], 4),
    "blackwell_gemm": (gemm, GEMM_TYPES, [128, 256, 64, False], 4),
    "blackwell_gemm_specialised": (gemm, GEMM_TYPES, [128, 256, 64, True], 4),
    "blackwell_attention": (attention, ATTENTION_TYPES, [128, 128, 128, False, 0], 4),
    "blackwell_attention_dropout": (attention, DROPOUT_TYPES, [128, 64, 128, False, 0.1], 8),
    "blackwell_attention_specialised": (attention, ATTENTION_TYPES, [128, 128, 128, True, 0], 4),
    "blackwell_swizzle_32": plain_gemm("fp16", 64, 32, 16),
    "blackwell_transposed_64": transposed_gemm("fp16", 64, 32, 32),
    "blackwell_transposed_fp8": transposed_gemm("fp8e4nv", 128, 64, 64),
    "blackwell_registers": register_gemm("fp16", 64, 32, 64),
    "blackwell_mxfp8": scaled_gemm("fp8e4nv", "u8", "e4m3", 128, 32),
    "blackwell_mxfp4": scaled_gemm("u8", "u8", "e2m1", 256, 32),
    "blackwell_nvfp4": scaled_gemm("u8", "fp8e4nv", "e2m1", 256, 16),
    "blackwell_listed_rows": (gemm_of_listed_rows, LISTED_TYPES, [128, 128], 4),
    "int8": integer_gemm(64, 32, 128),
    "tf32": plain_gemm("fp32", 64, 32, 32),
    "blackwell_tf32": plain_gemm("fp32", 128, 32, 32),
    "blackwell_copies": (gluon_kernels.copies, ["*fp32", "*fp32"], [], 4),
    "blackwell_resident_fp8": (gluon_kernels.product, ["*fp8e4nv", "*fp8e4nv", "*fp32"], [128], 4),
    "blackwell_resident": (gluon_kernels.product, ["*fp16", "*fp16", "*fp32"], [128], 4),
    "blackwell_upper_lanes": (gluon_kernels.product, ["*fp16", "*fp16", "*fp32"], [64], 4),
}
STAGES = {"registers": 1, "registers_fp8": 1}


def main(name, output):
    function, types, constants, warps = VARIANTS[name]
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    values = dict(zip(function.arg_names[len(types) :], constants, strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(types)) if name == "pointers"}
    kernel = triton.compile(
        (GluonASTSource if function.is_gluon() else ASTSource)(function, signature, values, aligned),
        target=GPUTarget("cuda", 100 if name.startswith("blackwell") else 90, 32),
        options={"num_warps": warps, "num_stages": STAGES.get(name, 2 if "attention" in name else 3)},
    )
    facts = kernel.metadata
    description = {
        "ptx": kernel.asm["ptx"],
        "entry": facts.name,
        "threads": 32 * facts.num_warps,
        "shared": facts.shared,
        "scratch": facts.global_scratch_size,
        "maps": facts.tensordesc_meta or [],
        "constants": constants,
    }
    Path(output).write_text(json.dumps(description))


if __name__ == "__main__":
    main(*sys.argv[1:])
