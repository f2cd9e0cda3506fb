#!/usr/bin/env python3
"""Predicted speeds of the low-precision GEMMs and of the kernels that DRAM limits, as --auto chooses them."""

import argparse
from typing import Any

from common import EXAMPLES, defines, predicted, table, update_docs, verdict

MACHINES = ["h100", "b200"]
CUBE = "M=8192 N=8192 K=8192"
RATES = {"gemm_int8": 2, "gemm_tf32": 0.5, "gemm_mxfp8": 2, "gemm_nvfp4": 4}  # of the type, beside bf16's
BLACKWELL_TYPES = ["gemm_mxfp8", "gemm_nvfp4"]
STREAMS = [
    ("rows/rmsnorm", "M=8 N=4096"),
    ("rows/rmsnorm", "M=16384 N=1024"),
    ("rows/rmsnorm", "M=16384 N=8192"),
    ("rows/softmax", "M=8 N=128256"),
    ("rows/softmax", "M=16384 N=4096"),
    ("decoding/decode_combine", "R=16384 SPLITS=16"),
    ("training/adamw", "N=67108864"),
]


def figures(example: str, sizes: str, machine: str) -> dict[str, Any]:
    return predicted(EXAMPLES / f"{example}.yaml", "--auto", f"--machine={machine}", *defines(sizes))


def product_row(name: str) -> list[str]:
    shares: dict[str, float] = {}
    for machine in MACHINES[name in BLACKWELL_TYPES :]:
        plain = figures("gemm", CUBE, machine)
        peak = RATES[name] * plain["tflops"] / plain["tensor_useful"]
        shares[machine] = figures(f"precision/{name}", CUBE, machine)["tflops"] / peak
    cells = [f"{shares[machine]:.0%}" if machine in shares else "" for machine in MACHINES]
    return [name, *cells, verdict(min(shares.values()) > 0.85)]


def stream_row(example: str, sizes: str) -> list[str]:
    found = [figures(example, sizes, machine) for machine in MACHINES]
    ratios = [each["ms"] / (each["dram_ms"] + each["launch_ms"]) for each in found]
    return [example.split("/")[1], sizes, *(f"{ratio:.2f}" for ratio in ratios), verdict(max(ratios) <= 1.2)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the tables in docs/performance.md")
    arguments = parser.parse_args()
    text = table(["share of the type's rate", *MACHINES, "goal: over 85%"], map(product_row, RATES))
    heading = ["time over DRAM's and the launch's", "sizes", *MACHINES, "goal: 1.2"]
    text += "\n" + table(heading, [stream_row(*stream) for stream in STREAMS])
    print(text)
    if arguments.update:
        update_docs("rates", text)
    return int(verdict(False) in text)


if __name__ == "__main__":
    raise SystemExit(main())
