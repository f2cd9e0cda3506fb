#!/usr/bin/env python3
"""Predicted speeds of some kernels beside a plainer one, or a published figure, as --auto chooses them."""

import argparse
import tempfile
from dataclasses import dataclass
from typing import Any

from common import EXAMPLES, defines, given_tables, predicted, table, update_docs, verdict

MACHINES = ["h100", "b200"]
ATTENTION = "B=4 H=16 SQ=8192 SK=8192"
CUBE = "M=4096 N=4096 K=4096"
TOKENS, QUERIES, KEYS = 4096, 256, 2048
TABLES: dict[str, dict[str, Any]] = {
    "experts/moe_up": {"COUNT": [TOKENS]},
    "experts/moe_down": {"COUNT": [TOKENS]},
    "mla_decode": {"LENGTH": [KEYS] * QUERIES},
}
# TFLOP/s of FlashAttention-4 on a B200 at those sizes, from pull request 2280 of Dao-AILab/flash-attention.
PUBLISHED = {"attention": 1535, "attention_backward": 1360}


@dataclass
class Pair:
    """Each is an example's name, and then its sizes."""

    ours: str
    other: str
    goal: float


PAIRS = [
    Pair(f"gemm_w4a16 {CUBE}", f"gemm {CUBE}", 0.9),
    Pair(f"attention_fp8 {ATTENTION}", f"attention {ATTENTION}", 1.4),
    Pair(f"experts/moe_up E=1 T={TOKENS} I=4096 K=4096", f"swiglu {CUBE}", 0.9),
    Pair(f"experts/moe_down E=1 T={TOKENS} I=4096 N=4096", f"gemm {CUBE}", 0.9),
    Pair(
        f"decoding/attention_gathered_keys T={QUERIES} S={QUERIES * KEYS} TOPK={KEYS}",
        f"mla_decode B={QUERIES} S={KEYS}",
        0.85,
    ),
]


def figures(work: str, machine: str) -> dict[str, Any]:
    name, sizes = work.split(maxsplit=1)
    options = ["--auto", f"--machine={machine}", *defines(sizes)]
    with tempfile.TemporaryDirectory() as folder:
        options += given_tables(folder, TABLES.get(name, {}))
        return predicted(EXAMPLES / f"{name}.yaml", *options)


def name_of(work: str) -> str:
    return work.split()[0].split("/")[-1]


def row(ours: str, other: str, ratios: list[float | None], goal: float) -> list[object]:
    cells = [f"{ratio:.2f}" if ratio else "" for ratio in ratios]
    return [ours, other, *cells, goal, verdict(min(filter(None, ratios)) >= goal)]


def measure() -> list[list[object]]:
    few_rows = [figures("gemm_w4a16 M=16 N=28672 K=8192", machine) for machine in MACHINES]
    rows = [row("gemm_w4a16, 16 rows", "DRAM", [each["dram_ms"] / each["ms"] for each in few_rows], 0.75)]
    for pair in PAIRS:
        ratios = [
            figures(pair.other, machine)["ms"] / figures(pair.ours, machine)["ms"] for machine in MACHINES
        ]
        rows.append(row(name_of(pair.ours), name_of(pair.other), ratios, pair.goal))
    for name, tflops in PUBLISHED.items():
        ratio = figures(f"{name} {ATTENTION}", "b200")["tflops"] / tflops
        rows.append(row(name, f"FlashAttention-4's {tflops} TFLOP/s", [None, ratio], 1.0))
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the table in docs/performance.md")
    arguments = parser.parse_args()
    text = table(["speed of", "beside", *MACHINES, "goal", "result"], measure())
    print(text)
    if arguments.update:
        update_docs("ratios", text)
    return int(verdict(False) in text)


if __name__ == "__main__":
    raise SystemExit(main())
