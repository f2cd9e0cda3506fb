#!/usr/bin/env python3
"""The host's time for an eager call from PyTorch, against a driver that does nothing, beside torch.add."""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from common import EXAMPLES, ROOT, table, update_docs, verdict

sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tests/support")]
MOST_RATIO = 5
CALLS = 2000


def load_mock_driver(folder: Path) -> None:
    from plans import cuda_headers

    options = ["-O2", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f"-isystem{cuda_headers()}"]
    subprocess.run(
        ["cc", *options, ROOT / "tests/emulator/mock/libcuda.c", "-o", folder / "mock.so"], check=True
    )
    ctypes.CDLL(str(folder / "mock.so"))


def microseconds(call: Callable[[], object]) -> float:
    call()
    return min(timeit.repeat(call, number=CALLS, repeat=9)) / CALLS * 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the table in docs/python.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        load_mock_driver(Path(folder))
    import hosted
    import twill

    stream = hosted.pretend()
    gemm = twill.compile(EXAMPLES / "gemm.yaml")
    a, b, c = (torch.zeros(16, 16, dtype=torch.bfloat16) for _ in range(3))
    add = microseconds(lambda: torch.add(a, b))
    times = {
        "`gemm(a, b)`": microseconds(lambda: gemm(a, b)),
        "`gemm(a, b, c)`": microseconds(lambda: gemm(a, b, c)),
    }
    assert stream.value.startswith(b"gemm_kernel")
    rows = [["`torch.add(a, b)`", f"{add:.1f}", "", ""]]
    rows += [
        [call, f"{t:.1f}", f"{t / add:.1f}", verdict(t <= MOST_RATIO * add)] for call, t in times.items()
    ]
    text = table(["call", "microseconds", "ratio", f"goal: {MOST_RATIO}"], rows)
    print(text)
    if arguments.update:
        update_docs("calls", text, "python.md")
    return int(verdict(False) in text)


if __name__ == "__main__":
    raise SystemExit(main())
