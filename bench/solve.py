#!/usr/bin/env python3
"""Times twillc on each example graph, or on the graph and kernel files given, against the goals.

Each figure is the median of several runs. The exit status is 1 if a goal is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from common import EXAMPLES, TWILLC, table, update_docs, verdict

GRAPH_SECONDS = 1.0
KERNEL_SECONDS = 2.0
MEGABYTES = 300


@dataclass
class Usage:
    seconds: float
    megabytes: float


def measure(command: list[str]) -> Usage:
    """CPU time and peak resident memory, which do not depend on what else the machine is doing."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def row(path: Path, runs: int) -> list[object]:
    """A kernel is timed all the way to CUDA."""
    command = [str(TWILLC), str(path)]
    schedule = json.loads(subprocess.run([*command, "--emit=json"], capture_output=True, check=True).stdout)
    is_kernel = any(line.startswith("loop:") for line in path.read_text(encoding="utf-8").splitlines())
    usages = [measure([*command, "--emit=cuda" if is_kernel else "--emit=json"]) for _ in range(runs)]
    seconds = statistics.median(usage.seconds for usage in usages)
    megabytes = statistics.median(usage.megabytes for usage in usages)
    met = seconds < (KERNEL_SECONDS if is_kernel else GRAPH_SECONDS) and megabytes < MEGABYTES
    found = [len(schedule["ops"]), *(schedule[key] for key in ("ii", "stages", "proof"))]
    name = path.stem if is_kernel else f"graphs/{path.stem}"
    return [name, *found, f"{seconds * 1000:.0f}", f"{megabytes:.0f}", verdict(met)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--update", action="store_true", help="write the table into docs/performance.md")
    arguments = parser.parse_args()
    files = arguments.files or sorted(EXAMPLES.glob("graphs/*.yaml"))
    rows = [row(path, arguments.runs) for path in files]
    text = table(["file", "ops", "ii", "stages", "proof", "CPU ms", "MB", "goals"], rows)
    print(text, end="")
    if arguments.update:
        update_docs("solver", text)
    return int(any(cells[-1] != verdict(True) for cells in rows))


if __name__ == "__main__":
    sys.exit(main())
