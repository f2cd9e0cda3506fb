#!/usr/bin/env python3
"""The default search, Z3 alone and the paper's method, each on the same graphs and with the same
limit of time.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import EXAMPLES, ROOT, TWILLC, WORKLOADS, table, update_docs
from graphs import Shape, attention_like, competing_chains

METHODS = {"default": [], "`--search=smt`": ["--search=smt"], "the paper's": ["--encoding=time-indexed"]}
LIMIT_SECONDS = 10
HEADING = [
    "graphs",
    "method",
    "schedules",
    "proved",
    "ii: median ratio",
    "worst",
    "time: median ratio",
    "least",
    "most",
]


@dataclass
class Result:
    ii: int | None
    proved: bool
    seconds: float


def solve(graph: Path, options: list[str]) -> Result:
    """At the limit it is interrupted, and gives the best that it has."""
    command = [str(TWILLC), str(graph), "--emit=json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        timer = threading.Timer(LIMIT_SECONDS, os.kill, [process.pid, signal.SIGINT])
        timer.start()
        text = process.stdout.read() if process.stdout else b""
        timer.cancel()
        usage = os.wait4(process.pid, 0)[2]
    if not text:
        return Result(None, False, usage.ru_utime + usage.ru_stime)
    found = json.loads(text)
    return Result(found["ii"], found["proof"] != "none", usage.ru_utime + usage.ru_stime)


def lowered(folder: Path, kernels: Path) -> list[Path]:
    """The graphs of the splits that win, on both chips."""
    graphs = []
    for path in sorted(kernels.glob("*.yaml")):
        for machine in ("h100", "b200"):
            graph = folder / f"{path.stem}.{machine}.yaml"
            if not subprocess.run(
                [TWILLC, path, f"--machine={machine}", "-o", graph], capture_output=True
            ).returncode:
                graphs.append(graph)
    return graphs


def hard(folder: Path) -> list[Path]:
    made = [competing_chains(9, 1), competing_chains(16, 2), competing_chains(12, 3, room=160)]
    made.append(attention_like(Shape(100, "blackwell", groups=4, seed=1)))
    paths = [folder / f"hard{i}.json" for i in range(len(made))]
    for path, graph in zip(paths, made, strict=True):
        path.write_text(json.dumps(graph), encoding="utf-8")
    return paths + sorted((ROOT / "tests/graph/published").glob("*.yaml"))


def rows(name: str, graphs: list[Path]) -> list[list[object]]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = {
            method: list(pool.map(solve, graphs, [words] * len(graphs))) for method, words in METHODS.items()
        }
    found: list[list[object]] = []
    for method, own in results.items():
        pairs = list(zip(own, results["default"], strict=True))
        intervals = [ours.ii / usual.ii for ours, usual in pairs if ours.ii and usual.ii]
        times = [ours.seconds / usual.seconds for ours, usual in pairs]
        ratios = [f"{statistics.median(intervals):.2f}", f"{max(intervals):.2f}"]
        ratios += [f"{ratio:.1f}" for ratio in (statistics.median(times), min(times), max(times))]
        counts = [sum(bool(result.ii) for result in own), sum(result.proved for result in own)]
        is_first = not found
        found.append(
            [
                f"{len(graphs)} {name}" if is_first else "",
                method,
                *counts,
                *([""] * 5 if is_first else ratios),
            ]
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the table into docs/paper.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sets = {
            "example graphs": sorted(EXAMPLES.glob("graphs/*.yaml")),
            "lowered examples": lowered(folder, EXAMPLES),
            "lowered workloads": lowered(folder, WORKLOADS),
            "hard graphs": hard(folder),
        }
        text = table(HEADING, [row for title, graphs in sets.items() for row in rows(title, graphs)])
    print(text, end="")
    if arguments.update:
        update_docs("methods", text, "paper.md")


if __name__ == "__main__":
    main()
