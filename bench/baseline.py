#!/usr/bin/env python3
"""The default encoding beside the time-indexed one: their times, and what rounding loses.

The exit status is 1 if the default misses its goal on some graph.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import EXAMPLES, ROOT, TWILLC, table, update_docs, verdict
from solve import measure

RATIO = 100
LEAST_SECONDS = 0.001  # a smaller difference of two times is noise
BASELINE = "--encoding=time-indexed"
RESOLUTIONS, RANDOM_GRAPHS = [30, 100, 300], 24
KERNELS = ["gemm", "swiglu", "attention", "attention_sinks", "gemm_w4a16"]
COSTS = {"cycles", "issue", "transfer", "delay", "hold", "at"}


def solved(text: str, *options: str) -> int | None:
    """The interval, if there is a schedule."""
    done = subprocess.run([TWILLC, "-", "--emit=json", *options], input=text, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
    return None if done.returncode else int(json.loads(done.stdout)["ii"])


def median_seconds(command: list[str], runs: int) -> float:
    return statistics.median(measure(command).seconds for _ in range(runs))


def speed_row(path: Path) -> list[object]:
    """The goal is for the work, so the time to start the process is taken from both sides."""
    command, text = [str(TWILLC), str(path), "--emit=json"], path.read_text(encoding="utf-8")
    start, ours = median_seconds([str(TWILLC), "--version"], 41), median_seconds(command, 41)
    theirs = median_seconds([*command, BASELINE], 3)
    ratio = (theirs - start) / max(ours - start, LEAST_SECONDS)
    times = [f"{1000 * ours:.1f}", f"{1000 * theirs:.0f}", f"{theirs / ours:.0f}", f"{ratio:.0f}"]
    return [path.stem, solved(text), solved(text, BASELINE), *times, verdict(ratio >= RATIO)]


def with_real_costs(node: Any, rng: random.Random) -> Any:  # noqa: ANN401
    if isinstance(node, list):
        return [with_real_costs(item, rng) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: value * rng.randint(50, 150) if key in COSTS else with_real_costs(value, rng)
        for key, value in node.items()
    }


def rounding_rows() -> list[list[object]]:
    lines = (ROOT / "tests/graph/random.jsonl").read_text(encoding="utf-8").splitlines()[:RANDOM_GRAPHS]
    rng, stages = random.Random(0), "--max-stages=4"
    texts = [json.dumps(with_real_costs(json.loads(line)["graph"], rng)) for line in lines]
    optima = {text: ii for text in texts if (ii := solved(text, stages, "--budget=0"))}
    rows: list[list[object]] = []
    for resolution in RESOLUTIONS:
        found = {text: solved(text, stages, BASELINE, f"--resolution={resolution}") for text in optima}
        losses = [ii / optima[text] - 1 for text, ii in found.items() if ii]
        counts = [losses.count(0), len(losses) - losses.count(0), len(optima) - len(losses)]
        rows.append([resolution, *counts, f"{statistics.mean(losses):.1%}", f"{max(losses):.1%}"])
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the tables into docs/paper.md")
    arguments = parser.parse_args()
    rows = [speed_row(path) for path in sorted(EXAMPLES.glob("graphs/attention*.yaml"))]
    heads = ["graph", "ii", "baseline's ii", "CPU ms", "baseline's", "ratio", "ratio of the work", "goal"]
    tables = {
        "speed": table(heads, rows),
        "kernels": table(["kernel", *heads[1:]], [speed_row(EXAMPLES / f"{name}.yaml") for name in KERNELS]),
        "rounding": table(
            ["resolution", "optimal", "worse", "no schedule", "mean loss", "worst loss"], rounding_rows()
        ),
    }
    print(*tables.values(), sep="\n", end="")
    for name, text in tables.items() if arguments.update else []:
        update_docs(name, text, "paper.md")
    return int(any(cells[-1] != verdict(True) for cells in rows))


if __name__ == "__main__":
    sys.exit(main())
