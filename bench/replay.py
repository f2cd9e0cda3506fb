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
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import repeat
from statistics import median
from typing import Any

from common import TWILLC, defines, table, update_docs, verdict
from work import Work
from works import long_loops, other_tiles

GOAL = 0.10
MACHINES = ("h100", "b200")


def replay(work: Work, *options: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(TWILLC), "replay", str(work.path), "--format=json", *work.words(folder), *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{work.name}: {done.stderr}")
    found: dict[str, Any] = json.loads(done.stdout)
    return found


def ii_and_trip(work: Work, machine: str) -> tuple[int, float] | None:
    """None if it is refused."""
    try:
        found = replay(work, f"--machine={machine}")
    except SystemExit:
        command = [str(TWILLC), str(work.path), f"--machine={machine}", *defines(work.sizes)]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            return None
        raise
    return found["ii"], found["simulated"]["trip_cycles"]


def cells(work: Work, machine: str) -> tuple[list[object], bool]:
    found = ii_and_trip(work, machine)
    if not found:
        return ["refused", "", ""], True
    ii, trip = found
    error = ii / trip - 1
    return [ii, f"{trip:.0f}", f"{error:+.0%}"], abs(error) <= GOAL


def row_for(work: Work) -> list[object]:
    (hopper, hopper_met), (blackwell, blackwell_met) = (cells(work, name) for name in MACHINES)
    return [work.title, *hopper, *blackwell, verdict(hopper_met and blackwell_met)]


def table_of_own_tiles(pool: Executor, works: list[Work]) -> str:
    heading = ["kernel", "h100: ii", "replayed", "error", "b200: ii", "replayed", "error"]
    return table([*heading, f"goal: within {GOAL:.0%}"], list(pool.map(row_for, works)))


def table_of_other_tiles(pool: Executor, works: list[Work]) -> str:
    others = [other for work in works for other in other_tiles(work)]
    rows = []
    for machine in MACHINES:
        pairs = [pair for pair in pool.map(ii_and_trip, others, repeat(machine)) if pair]
        errors = sorted(ii / trip - 1 for ii, trip in pairs)
        within = sum(abs(error) <= GOAL for error in errors)
        typical = f"{median(map(abs, errors)):.0%}"
        rows.append([machine, len(errors), within, typical, f"{errors[0]:+.0%}", f"{errors[-1]:+.0%}"])
    return table(["machine", "builds", f"within {GOAL:.0%}", "median error", "lowest", "highest"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of examples or workloads; by default all")
    parser.add_argument("--update", action="store_true", help="write the table into docs/performance.md")
    parser.add_argument("--other-tiles", action="store_true", help="halve each side of the tiles in turn")
    arguments = parser.parse_args()
    works = [work for work in long_loops() if not arguments.names or work.path.stem in arguments.names]
    name, make = (
        ("other-tiles", table_of_other_tiles) if arguments.other_tiles else ("replay", table_of_own_tiles)
    )
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        text = make(pool, works)
    print(text, end="")
    if arguments.update:
        update_docs(name, text)
    return int(verdict(False) in text)


if __name__ == "__main__":
    sys.exit(main())
