#!/usr/bin/env python3
"""The predicted time of what --auto chooses, beside the best time that serving engines have measured."""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor

from common import table, update_docs, verdict
from works import SERVING, serving_shapes, serving_work

MACHINES = ["h100", "b200"]
LEAST_MEAN, LEAST_RATIO = 1.0, 0.85


def ratio(shape: dict[str, str], machine: str) -> float:
    """Above 1, we are predicted to be faster."""
    return float(shape[f"{machine}_ms"]) / float(serving_work(shape).predicted(machine)["ms"])


def summary(ratios: list[float]) -> list[str]:
    return [f"{figure:.2f}" for figure in (statistics.geometric_mean(ratios), min(ratios), max(ratios))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the table in docs/performance.md")
    arguments = parser.parse_args()
    shapes = serving_shapes()
    rows, met = [], True
    for machine in MACHINES:
        with ThreadPoolExecutor(2) as pool:
            ratios = list(pool.map(ratio, shapes, [machine] * len(shapes)))
        for shape, found in zip(shapes, ratios, strict=True):
            print(f"{machine} {shape['work']} {shape['sizes']}: {found:.2f}")
        for work in SERVING:
            own = [found for shape, found in zip(shapes, ratios, strict=True) if shape["work"] == work]
            rows.append([machine, work, len(own), *summary(own), ""])
        holds = statistics.geometric_mean(ratios) >= LEAST_MEAN and min(ratios) >= LEAST_RATIO
        rows.append([machine, "all", len(ratios), *summary(ratios), verdict(holds)])
        met &= holds
    goal = f"goal: a mean of {LEAST_MEAN:g}, and none under {LEAST_RATIO:g}"
    text = table(["machine", "work", "shapes", "geometric mean", "worst", "best", goal], rows)
    print(text)
    if arguments.update:
        update_docs("shapes", text)
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
