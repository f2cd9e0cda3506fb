#!/usr/bin/env python3
"""The solver on loops whose registers or memories bind. The exit status is 1 if a goal is missed."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import TWILLC, WORKLOADS, table, update_docs, verdict
from graphs import competing_chains
from solve import measure

GAP, SECONDS = 0.05, 10

CHAINS = {
    "9 chains, 120 registers": competing_chains(9, 1),
    "12 chains, 120 registers": competing_chains(12, 8),
    "16 chains, 120 registers": competing_chains(16, 2),
    "12 chains, 120 registers, 3 groups": competing_chains(12, 4, groups=3),
    "12 chains, 160 registers": competing_chains(12, 3, room=160),
    "14 chains, a memory of 120": competing_chains(14, 7, memory=True),
    "12 chains, a memory of 200": competing_chains(12, 5, room=200, memory=True),
}


def solved(folder: Path, *words: object) -> tuple[int, float, float] | None:
    """The interval, its gap and the CPU time; None if the file is refused."""
    schedule = folder / "schedule.json"
    try:
        usage = measure([str(TWILLC), *map(str, words), "-o", str(schedule)])
    except subprocess.CalledProcessError:
        return None
    found = json.loads(schedule.read_text(encoding="utf-8"))
    return found["ii"], found["ii"] / found["bound"] - 1 if found["proof"] == "none" else 0, usage.seconds


def row(name: str, ii: object, gap: float, seconds: float) -> list[object]:
    return [
        name,
        ii,
        f"{gap:.1%}" if gap else "proved",
        f"{seconds:.1f}",
        verdict(gap <= GAP and seconds <= SECONDS),
    ]


def rows(folder: Path) -> Iterator[list[object]]:
    for name, graph in CHAINS.items():
        (folder / "graph.json").write_text(json.dumps(graph), encoding="utf-8")
        if found := solved(folder, folder / "graph.json"):
            yield row(name, *found)
    proved = []
    for path in sorted(WORKLOADS.glob("*.yaml")):
        for machine in ("h100", "b200"):
            found = solved(folder, path, f"--machine={machine}")
            if found and found[1]:
                yield row(f"{path.stem}, {machine}", *found)
            elif found:
                proved.append(found[2])
    yield row(f"the other {len(proved)} builds of the workloads", "", 0, max(proved))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the table into docs/scheduling.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = list(rows(Path(folder)))
    text = table(["loop", "ii", "gap", "CPU s", "goal"], found)
    print(text, end="")
    if arguments.update:
        update_docs("crowded", text, "scheduling.md")
    return int(any(cells[-1] != verdict(True) for cells in found))


if __name__ == "__main__":
    sys.exit(main())
