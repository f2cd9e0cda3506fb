#!/usr/bin/env python3
"""Times the planner against its Python reference, and compares the kernels' loops under each --tiles.

It needs a C++ compiler, and nvcc and nvdisasm on PATH. The exit status is 1 if a goal is missed.
"""

import argparse
import heapq
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import sass
from common import EXAMPLES, ROOT, TWILLC, table, update_docs, verdict

sys.path.insert(0, str(ROOT / "tests" / "support"))
import plans  # noqa: E402

SMS = 132
CAUSAL = EXAMPLES / "attention_causal.yaml"
SPEEDUP_GOAL, MILLISECONDS_GOAL, BALANCE_GOAL = 50, 20, 0.02
# Batches, heads and length. MANY has 100,000 work tiles.
LONG, MANY, SHORTER = (4, 32, 16384), (25, 32, 16000), [(8, 32, 2048), (4, 16, 4096), (1, 8, 8192)]
SET_BYTES = (50 << 20) // 3  # a third of an H100's L2
CACHED_TRIPS = 400  # 25 MiB, which is half of an H100's L2, at 64 KiB a trip
KERNELS = ["attention_causal", "attention_packed", "attention_paged", "gemm_grouped", "mla_decode", "gemm"]
WAYS = {
    "static": "--tiles=static",
    "planned": "--tiles=planned",
    "steal": "--policy=greedy",
    "linked": f"--policy={EXAMPLES}/policies/short_tail.cu",
}


def twillc(*words: str | Path) -> None:
    done = subprocess.run([TWILLC, *words], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)


def least_seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def sizes_of(batches: int, heads: int, length: int) -> dict[str, int]:
    return {"B": batches, "HK": heads, "G": 1, "SQ": length, "SK": length, "WINDOW": length}


def name_of(sizes: dict[str, int]) -> str:
    return f"B={sizes['B']} H={sizes['HK']} length {sizes['SQ']}"


def speed_row(planner: plans.Planner, sizes: dict[str, int]) -> list[object]:
    def in_python() -> object:
        return plans.deal(plans.weights(planner.costs, plans.causal_tallies(sizes)), SMS)

    make = planner.prepare(sizes, SMS)
    ours, theirs = 1e3 * least_seconds(make, 30), 1e3 * least_seconds(in_python, 5)
    queues = planner.queues(make())[0]
    if queues != in_python():
        raise SystemExit("error: the planner and its reference disagree")
    met = theirs / ours >= SPEEDUP_GOAL and ours < MILLISECONDS_GOAL
    figures = f"{ours:.2f}", f"{theirs:.0f}", f"{theirs / ours:.0f}"
    return [name_of(sizes), sum(map(len, queues)), *figures, verdict(met)]


def in_order(order: Iterable[int], weights: list[plans.Weight]) -> list[list[int]]:
    """Each work tile goes to the SM that is free first."""
    queues: list[list[int]] = [[] for _ in range(SMS)]
    loads = [(0, sm) for sm in range(SMS)]
    for tile in order:
        load, sm = loads[0]
        heapq.heapreplace(loads, (load + weights[tile][0], sm))
        queues[sm].append(tile)
    return queues


def longest_first(sizes: dict[str, int]) -> list[int]:
    """The order in which work tiles are stolen."""
    heads, rows = sizes["B"] * sizes["HK"], sizes["SQ"] // 128
    streamed = heads * 2 * sizes["SK"] * 128 * 2
    in_set = -(-heads // min(streamed // SET_BYTES + 1, heads))
    return sorted(range(heads * rows), key=lambda tile: (tile // rows // in_set, -(tile % rows)))


def balance_row(planner: plans.Planner, sizes: dict[str, int]) -> list[object]:
    weights = plans.weights(planner.costs, plans.causal_tallies(sizes))
    cycles, tiles = [cost for cost, _ in weights], range(len(weights))
    ways = [
        [list(tiles[sm::SMS]) for sm in range(SMS)],
        in_order(longest_first(sizes), weights),
        in_order(sorted(tiles, key=lambda tile: -cycles[tile]), weights),
        planner.queues(planner.prepare(sizes, SMS)())[0],
    ]
    bound, rows = max(sum(cycles) / SMS, max(cycles)), sizes["SQ"] // 128
    excess = [max(sum(cycles[tile] for tile in queue) for queue in way) / bound - 1 for way in ways]
    misses = [plans.causal_misses(way, weights, planner.costs.ii, rows, CACHED_TRIPS) for way in ways]
    cells = [f"{over:.2%} ({missed:.0%})" for over, missed in zip(excess, misses, strict=True)]
    return [name_of(sizes), *cells, verdict(excess[-1] < BALANCE_GOAL) if sizes == sizes_of(*LONG) else ""]


def planner_tables(folder: Path) -> list[str]:
    twillc(CAUSAL, "--tiles=planned", "-o", folder / "k.cu")
    planner = plans.Planner(folder / "k.cu", "attention_causal")
    speed = [speed_row(planner, sizes_of(*shape)) for shape in (LONG, MANY)]
    balance = [balance_row(planner, sizes_of(*shape)) for shape in (LONG, *SHORTER)]
    speed_goal = f"goal: {SPEEDUP_GOAL} times, and {MILLISECONDS_GOAL} ms"
    ways = ["static", "steal", "by exact length", "planned"]
    return [
        table(["causal attention", "work tiles", "C, ms", "Python, ms", "times", speed_goal], speed),
        table(["causal attention", *ways, f"goal: {BALANCE_GOAL:.0%}"], balance),
    ]


def loop_lengths(name: str, way: str, folder: Path) -> tuple[int, int, bool]:
    """The instructions in the compute groups' steady loop and in the loader's; and whether any spills."""
    cubin = folder / "k.cubin"
    twillc(EXAMPLES / f"{name}.yaml", way, "-o", cubin)
    code = sass.read_sass(sass.disassemble(cubin))
    computing = sass.steady_loop(sass.innermost_loops(code))
    loading = min(len(loop.trip) for loop in sass.innermost_loops(code, re.compile("UTMALDG")))
    return len(computing.trip), loading, any(i.opcode.startswith(("STL", "LDL")) for i in code.instructions)


def loop_table(kernels: list[str], folder: Path) -> str:
    rows = []
    for name in kernels:
        found = [loop_lengths(name, way, folder) for way in WAYS.values()]
        met = not any(spills for _, _, spills in found)
        rows.append([name, *(f"{computing} + {loading}" for computing, loading, _ in found), verdict(met)])
    return table(["compute loop + loader's loop", *WAYS, "goal: no spill"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the tables in docs/work-tiles.md")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables = [*planner_tables(Path(folder)), loop_table(KERNELS, Path(folder))]
    print("\n".join(tables), end="")
    for name, text in zip(["planner", "balance", "loops"], tables, strict=True):
        if options.update:
            update_docs(name, text, "work-tiles.md")
    return any(verdict(False) in text for text in tables)


if __name__ == "__main__":
    sys.exit(main())
