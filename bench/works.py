"""The works of the benchmarks. tools/gpu-test times them all. `works.py MACHINE` prints their names."""

import csv
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import EXAMPLES, ROOT, WORKLOADS, examples_in_folders
from work import Work, automatic

# Sizes at which the first block has two or three work tiles, with loops long enough to become steady.
LONG_ATTENTION = "B=1 H=11 SQ=4096 SK=4096"
LONG_GEMM = "M=2048 N=3072 K=4096"
LONG_SIZES = {
    "attention_backward": "B=1 H=11 SQ=2048 SK=4096",
    "attention_backward_gqa": "S=4096",
    "attention_block_sparse": "BLOCKS=64",
    "attention_causal": "G=11 SQ=4096 SK=4096",
    "attention_gathered_keys": "T=300 S=4096 TOPK=2048",
    "attention_packed": "B=1 H=11 TOTAL=4096 LONGEST=4096",
    "attention_paged": "B=1 HK=300 PAGES=64 MOST_PAGES=64",
    "conv2d": "H=150 W=128 C=2048 K=256",
    "decode_split_kv": "HK=150 PAGES=256 MP=256",
    "decode_swapped": "B=300 S=4096",
    "dispatch": "T=8192",
    "gated_delta_rule": "H=140 S=2048",
    "gemm": "M=2048 N=6144 K=4096",
    "gemm_grouped": "G=1 TOTAL=2048 LONGEST=2048 N=3072 K=4096",
    "gemm_mxfp8": "M=2048 N=3072 K=16384",
    "gemm_nvfp4": "M=2048 N=3072 K=32768",
    "gemm_split_k": "M=2048 N=1536 K=8192 SPLITS=2",
    "layer_norm_statistics": "M=20000 N=8192",
    "linear_attention": "H=300 S=2048",
    "linear_cross_entropy": "TOKENS=20480 VOCABULARY=256 D=4096",
    "mamba2": "H=300 S=2048",
    "mla_decode": "B=1 H=19200 S=2048",
    "moe_down": "E=1 T=2048 I=4096 N=6144",
    "moe_grouped_fp8": f"{LONG_GEMM} E=1",
    "moe_up": "E=1 T=2048 I=3072 K=4096",
    "qkv_rope": "M=2048 K=4096 HQ=16 HK=4",
    "qkv_rope_interleaved": "M=2048 K=4096 HQ=16 HK=4",
    "router": "T=20000 K=4096",
    "swiglu_norm": "M=2048 I=3072 K=4096",
}
LONG_TABLES: dict[str, dict[str, Any]] = {
    # Keys before the first are zeros, and need no mask.
    "attention_block_sparse": {"PTR": [0, 40, 41, 42, 43], "COL": [-1] * 64},
    "attention_packed": {"START": [0, 4096]},
    "attention_paged": {"LENGTH": [4096], "TABLE": [range(64)]},
    "decode_split_kv": {"LENGTH": [4096, 4096], "TABLE": [range(256)] * 2},
    "gemm_grouped": {"START": [0, 2048]},
    "mla_decode": {"LENGTH": [2048]},
    "moe_down": {"COUNT": [2048]},
    "moe_grouped_fp8": {"EXPERT": [0] * 2048},
    "moe_up": {"COUNT": [2048]},
}


def long_loop(path: Path) -> Work:
    usual = LONG_ATTENTION if path.stem.startswith("attention") else LONG_GEMM
    sizes, tables = LONG_SIZES.get(path.stem, usual), LONG_TABLES.get(path.stem, {})
    return Work(str(path.relative_to(ROOT)), sizes, tables=tables, is_cached=True)


def long_loops() -> list[Work]:
    """Every example and workload that has one loop, for bench/replay.py."""
    paths = [*sorted(EXAMPLES.glob("*.yaml")), *examples_in_folders(), *sorted(WORKLOADS.glob("*.yaml"))]
    return [work for work in map(long_loop, paths) if isinstance(work.kernel_file.get("loop"), dict)]


def other_tiles(work: Work) -> list[Work]:
    """A long loop with one param halved, for each of those that set a tile's sides."""
    params = work.kernel_file.get("params", {})
    sides = ("BN", "D") if work.tables else ("BM", "BN", "D")  # a table may have an entry for each work tile
    names = [name for name in sides if isinstance(params.get(name), int) and params[name] >= 128]
    return [replace(work, sizes=f"{work.sizes} {name}={params[name] // 2}") for name in names]


SERVING = {"gemm": "gemm", "prefill": "attention_causal", "decode": "attention_paged", "latent": "mla_decode"}
PAGE = 64


def serving_shapes() -> list[dict[str, str]]:
    with (ROOT / "bench/measured/shapes.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def serving_work(shape: dict[str, str]) -> Work:
    """For bench/shapes.py. In decoding, every sequence has S keys, in pages of its own."""
    kind = shape["work"]
    if kind in ("gemm", "prefill"):
        return automatic(SERVING[kind], shape["sizes"])
    sizes = {name: int(value) for name, value in (size.split("=") for size in shape["sizes"].split())}
    tables: dict[str, Any] = {"LENGTH": np.full(sizes["B"], sizes["S"])}
    if kind == "decode":
        pages = sizes.pop("S") // PAGE
        sizes |= {"PAGE": PAGE, "PAGES": sizes["B"] * pages, "MOST_PAGES": pages}
        tables["TABLE"] = np.arange(sizes["PAGES"]).reshape(sizes["B"], pages)
    return automatic(SERVING[kind], " ".join(f"{name}={value}" for name, value in sizes.items()), **tables)


# For bench/ratios.py: a kernel, a plainer one, and the goal for the ratio of their speeds.
ATTENTION = "B=4 H=16 SQ=8192 SK=8192"
CUBE = "M=4096 N=4096 K=4096"
TOKENS, QUERIES, KEYS = 4096, 256, 2048
ROUTED = {"COUNT": [TOKENS], "TOKEN": [np.random.default_rng(0).permutation(TOKENS)]}
GATHERED = np.random.default_rng(0).permutation(QUERIES * KEYS).reshape(QUERIES, KEYS)
PAIRS = [
    (automatic("gemm_w4a16", CUBE), automatic("gemm", CUBE), 0.9),
    (automatic("attention_fp8", ATTENTION), automatic("attention", ATTENTION), 1.4),
    (automatic("experts/moe_up", f"E=1 T={TOKENS} I=4096 K=4096", **ROUTED), automatic("swiglu", CUBE), 0.9),
    (automatic("experts/moe_down", f"E=1 T={TOKENS} I=4096 N=4096", **ROUTED), automatic("gemm", CUBE), 0.9),
    (
        automatic(
            "decoding/attention_gathered_keys", f"T={QUERIES} S={GATHERED.size} TOPK={KEYS}", IDX=GATHERED
        ),
        automatic("mla_decode", f"B={QUERIES} S={KEYS}", LENGTH=[KEYS] * QUERIES),
        0.85,
    ),
]
FEW_ROWS = automatic("gemm_w4a16", "M=16 N=28672 K=8192")

# For bench/rates.py.
LARGE_CUBE = "M=8192 N=8192 K=8192"
PLAIN_PRODUCT = automatic("gemm", LARGE_CUBE)
PRODUCTS = [automatic(f"precision/gemm_{kind}", LARGE_CUBE) for kind in ("int8", "tf32")]
BLACKWELL_PRODUCTS = [automatic(f"precision/gemm_{kind}", LARGE_CUBE) for kind in ("mxfp8", "nvfp4")]
ROW_SHAPES = ["M=8 N=1024", "M=8 N=128256", "M=16384 N=1024", "M=16384 N=8192", "M=16384 N=128256"]
STREAMS = [
    *(automatic(f"rows/{name}", shape) for name in ("rmsnorm", "softmax") for shape in ROW_SHAPES),
    automatic("rows/layernorm", "M=16384 N=4096"),
    automatic("rows/add_rmsnorm", "M=16384 N=4096"),
    automatic("rows/cross_entropy", "M=16384 N=32000"),
    automatic("rows/cross_entropy", "M=16384 N=50257"),
    automatic("decoding/decode_combine", "R=16384 SPLITS=16"),
    automatic("training/rmsnorm_backward", "M=16384 N=4096"),
    automatic("training/adamw", "N=67108864"),
]


def all_works(machine: str) -> dict[str, Work]:
    """By their names."""
    works = [*map(serving_work, serving_shapes()), *long_loops()]
    works += [work for ours, other, _ in PAIRS for work in (ours, other)]
    works += [FEW_ROWS, PLAIN_PRODUCT, *PRODUCTS, *STREAMS]
    works += BLACKWELL_PRODUCTS if machine == "b200" else []
    return {work.name: work for work in works}


if __name__ == "__main__":
    print(*all_works(sys.argv[1]), sep="\n")
