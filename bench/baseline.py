#!/usr/bin/env python3
"""What the time-indexed encoding loses by rounding its costs."""

import argparse
import json
import random
import statistics
import subprocess
from typing import Any

from common import ROOT, TWILLC, table, update_docs

BASELINE = "--encoding=time-indexed"
RESOLUTIONS, RANDOM_GRAPHS = [30, 100, 300], 24
COSTS = {"cycles", "issue", "transfer", "delay", "hold", "at"}


def solved(text: str, *options: str) -> int | None:
    """The interval, if there is a schedule."""
    done = subprocess.run([TWILLC, "-", "--emit=json", *options], input=text, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
    return None if done.returncode else int(json.loads(done.stdout)["ii"])


def with_real_costs(node: Any, rng: random.Random) -> Any:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the table into docs/paper.md")
    arguments = parser.parse_args()
    text = table(
        ["resolution", "optimal", "worse", "no schedule", "mean loss", "worst loss"], rounding_rows()
    )
    print(text, end="")
    if arguments.update:
        update_docs("rounding", text, "paper.md")


if __name__ == "__main__":
    main()
