#!/usr/bin/env python3
"""Predicted times of last waves and ragged batches: whole, in equal runs, and streamed."""

import numpy as np
from common import publish, table
from work import Work

RUNS = (2, 3, 4, 6, 8, 12, 16)


def gemm(sizes: str) -> tuple[str, Work]:
    return f"gemm {sizes}", Work("examples/gemm.yaml", sizes)


def decoding(title: str, lengths: list[int]) -> tuple[str, Work]:
    pages = max(lengths) // 64
    sizes = f"BG=8 B={len(lengths)} HK=8 PAGES={sum(lengths) // 64} MOST_PAGES={pages}"
    tables = {"LENGTH": lengths, "TABLE": np.zeros((len(lengths), pages))}
    return f"attention_paged, {title}", Work("examples/attention_paged.yaml", sizes, tables=tables)


WORKS = [
    gemm("M=4352 N=4096 K=4096"),
    gemm("M=1280 N=4096 K=14336"),
    gemm("M=3584 N=2048 K=8192"),
    decoding("one of 64k and 31 of 1k", [65536] + [1024] * 31),
    decoding("32 from 256 to 8k", list(range(256, 8193, 256))),
]


def microseconds(work: Work, machine: str, options: str) -> float:
    return 1000 * float(Work(work.file, work.sizes, options, work.tables).predicted(machine)["ms"])


def row(title: str, work: Work, machine: str) -> list[object]:
    times = [microseconds(work, machine, "")]
    for joiner in ("last", "stream"):
        times.append(min(microseconds(work, machine, f"--split={runs} --join={joiner}") for runs in RUNS))
    return [title, machine, *(f"{time:.0f}" for time in times)]


def tabulate() -> str:
    rows = [row(title, work, machine) for title, work in WORKS for machine in ("h100", "b200")]
    return table(["work", "machine", "µs: whole", "`--join=last`", "`--join=stream`"], rows)


if __name__ == "__main__":
    raise SystemExit(publish("stream-k", __doc__, tabulate))
