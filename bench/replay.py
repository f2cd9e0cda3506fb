#!/usr/bin/env python3
"""Replays each example and workload, and sets the simulated cycles of a trip beside the solver's ii.

The exit status is 1 if a goal is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import EXAMPLES, TWILLC, WORKLOADS, given_tables, table, update_docs, verdict

GOAL = 0.10

# Sizes at which the first block has two or three work tiles, with loops long enough to become steady.
ATTENTION = "B=1 H=11 SQ=4096 SK=4096"
GEMM = "M=2048 N=3072 K=4096"
SIZES = {
    "attention_backward": "B=1 H=11 SQ=2048 SK=4096",
    "attention_backward_gqa": "S=4096",
    "attention_block_sparse": "BLOCKS=64",
    "attention_causal": "G=11 SQ=4096 SK=4096",
    "attention_packed": "B=1 H=11 TOTAL=4096 LONGEST=4096",
    "attention_paged": "B=1 HK=300 PAGES=64 MOST_PAGES=64",
    "conv2d": "H=150 W=128 C=2048 K=256",
    "decode_split_kv": "HK=150 PAGES=256 MP=256",
    "decode_swapped": "B=300 S=4096",
    "gated_delta_rule": "H=140 S=2048",
    "gemm": "M=2048 N=6144 K=4096",
    "gemm_grouped": "G=1 TOTAL=2048 LONGEST=2048 N=3072 K=4096",
    "gemm_split_k": "M=2048 N=1536 K=8192 SPLITS=2",
    "layer_norm_statistics": "M=20000 N=8192",
    "linear_attention": "H=300 S=2048",
    "linear_cross_entropy": "TOKENS=20480 VOCABULARY=256 D=4096",
    "mla_decode": "B=1 H=19200 S=2048",
    "moe_grouped_fp8": f"{GEMM} E=1",
    "swiglu_norm": "M=2048 I=3072 K=4096",
}
TABLES: dict[str, dict[str, Any]] = {
    # Keys before the first are zeros, and need no mask.
    "attention_block_sparse": {"PTR": [0, 40, 41, 42, 43], "COL": [-1] * 64},
    "attention_packed": {"START": [0, 4096]},
    "attention_paged": {"LENGTH": [4096], "TABLE": [range(64)]},
    "decode_split_kv": {"LENGTH": [4096, 4096], "TABLE": [range(256)] * 2},
    "gemm_grouped": {"START": [0, 2048]},
    "mla_decode": {"LENGTH": [2048]},
    "moe_grouped_fp8": {"EXPERT": [0] * 2048},
}


def replay(path: Path, *options: str) -> dict[str, Any]:
    sizes = SIZES.get(path.stem, ATTENTION if path.stem.startswith("attention") else GEMM)
    command = [str(TWILLC), "replay", str(path), "--format=json", *(f"-D{size}" for size in sizes.split())]
    with tempfile.TemporaryDirectory() as folder:
        command += given_tables(folder, TABLES.get(path.stem, {}))
        done = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{path.stem}: {done.stderr}")
    found: dict[str, Any] = json.loads(done.stdout)
    return found


def cells(path: Path, machine: str) -> tuple[list[object], bool]:
    if subprocess.run([TWILLC, path, f"--machine={machine}"], capture_output=True, check=False).returncode:
        return ["refused", "", ""], True
    found = replay(path, f"--machine={machine}")
    trip = found["simulated"]["trip_cycles"]
    error = found["ii"] / trip - 1
    return [found["ii"], f"{trip:.0f}", f"{error:+.0%}"], abs(error) <= GOAL


def row_for(path: Path) -> list[object]:
    (hopper, hopper_met), (blackwell, blackwell_met) = (cells(path, name) for name in ("h100", "b200"))
    return [path.stem, *hopper, *blackwell, verdict(hopper_met and blackwell_met)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of examples or workloads; by default all")
    parser.add_argument("--update", action="store_true", help="write the table into docs/performance.md")
    arguments = parser.parse_args()
    paths = [path for folder in (EXAMPLES, WORKLOADS) for path in sorted(folder.glob("*.yaml"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = list(
            pool.map(row_for, [path for path in paths if path.stem in (arguments.names or [path.stem])])
        )
    heading = ["kernel", "h100: ii", "replayed", "error", "b200: ii", "replayed", "error"]
    text = table([*heading, f"goal: within {GOAL:.0%}"], rows)
    print(text, end="")
    if arguments.update:
        update_docs("replay", text)
    return int(any(row[-1] != verdict(True) for row in rows))


if __name__ == "__main__":
    sys.exit(main())
