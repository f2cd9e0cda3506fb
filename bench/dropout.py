#!/usr/bin/env python3
"""Counts the instructions of attention with dropout in a replay, beside Triton's with the same tiles."""

import tempfile
from pathlib import Path

from common import EXAMPLES, publish, table, verdict
from peers import ATTENTION, Simulated, replay, triton

SCORES = 128 * 64  # of a trip
WARP_THREADS = 32


def per_score(found: Simulated) -> float:
    instructions = sum(role["warps"] * role.get("trip_instructions", 0) for role in found["roles"])
    return float(instructions) * WARP_THREADS / SCORES


def row(machine: str, prefix: str) -> list[object]:
    ours = replay(EXAMPLES / "training/attention_dropout.yaml", f"--machine={machine}", *ATTENTION, "-DBN=64")
    with tempfile.TemporaryDirectory() as folder:
        theirs = triton(f"{prefix}attention_dropout", Path(folder))
    counts = [f"{per_score(found):.1f}" for found in (ours, theirs)]
    cycles = [f"{found['trip_cycles']:.0f}" for found in (ours, theirs)]
    return [machine, *counts, *cycles, verdict(per_score(ours) <= per_score(theirs))]


def tabulate() -> str:
    heading = ["machine", "instructions: Twill", "Triton", "cycles a trip: Twill", "Triton", "goal: no more"]
    return table(heading, [row("h100", ""), row("b200", "blackwell_")])


if __name__ == "__main__":
    raise SystemExit(publish("dropout", __doc__, tabulate))
