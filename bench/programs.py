#!/usr/bin/env python3
"""A decoding step of Llama in one launch: its predicted time, and the CPU time to compile and to plan it."""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import EXAMPLES, ROOT, TWILLC, defines, predicted, table, update_docs, verdict

sys.path.insert(0, str(ROOT / "tests/support"))
from plans import plan_functions, struct_of

LLAMA = EXAMPLES / "programs/llama.yaml"
SMALL = "B=1 LAYERS=16 DIM=2048 HK=8 G=4 HIDDEN=8192 VOCABULARY=128256 S=1024 SEQUENCES=1"
LARGE_PARAMS = "DIM=8192 D=128 BN=64"
LARGE_SIZES = "B=1 LAYERS=80 HK=8 G=8 HIDDEN=28672 VOCABULARY=128256 S=1024 SEQUENCES=1"
SMS = 132


def prediction_rows() -> list[list[str]]:
    found = predicted(LLAMA, *defines(SMALL))
    share, gain = found["peak_dram_ms"] / found["one_ms"], found["each_ms"] / found["one_ms"]
    return [
        ["1B: predicted time of one launch", f"{found['one_ms']:.3f} ms", "", ""],
        ["1B: predicted share of DRAM's peak bandwidth", f"{share:.0%}", "80%", verdict(share > 0.8)],
        ["1B: predicted speed beside `--launches=each`", f"{gain:.2f}", "1.3", verdict(gain >= 1.3)],
    ]


def compiler_rows(folder: Path) -> list[list[str]]:
    path, start = folder / "llama.cu", time.perf_counter()
    options = defines(f"{LARGE_PARAMS} {LARGE_SIZES}")
    subprocess.run([TWILLC, LLAMA, *options, "-o", path], check=True, capture_output=True)
    compiling = time.perf_counter() - start
    make_plan, plan_bytes = plan_functions(path, "llama")
    sizes = {name: int(value) for name, value in (size.split("=") for size in LARGE_SIZES.split())}
    arguments = ctypes.byref(struct_of(path.read_text())(sms=SMS, **sizes))
    start = time.perf_counter()
    plan = ctypes.create_string_buffer(plan_bytes(arguments))
    assert make_plan(arguments, 1, plan) == 0
    planning = (time.perf_counter() - start) * 1000
    return [
        ["70B: time to compile to CUDA", f"{compiling:.1f} s", "5 s", verdict(compiling < 5)],
        ["70B: time to plan", f"{planning:.0f} ms", "50 ms", verdict(planning < 50)],
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the table in docs/programs.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        text = table(["what", "figure", "goal", "result"], prediction_rows() + compiler_rows(Path(folder)))
    print(text)
    if arguments.update:
        update_docs("programs", text, "programs.md")
    return int(verdict(False) in text)


if __name__ == "__main__":
    raise SystemExit(main())
