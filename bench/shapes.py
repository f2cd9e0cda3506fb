#!/usr/bin/env python3
"""The predicted time of what --auto chooses, beside the best time that serving engines have measured."""

import argparse
import csv
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from common import EXAMPLES, ROOT, defines, given_tables, predicted, table, update_docs, verdict

KERNELS = {"gemm": "gemm", "prefill": "attention_causal", "decode": "attention_paged", "latent": "mla_decode"}
MACHINES = ["h100", "b200"]
PAGE = 64
LEAST_MEAN, LEAST_RATIO = 1.0, 0.85


def options_of(work: str, text: str, folder: Path) -> list[str]:
    """In decoding, every sequence has S keys, in pages of its own."""
    if work in ("gemm", "prefill"):
        return defines(text)
    sizes = {name: int(value) for name, value in (size.split("=") for size in text.split())}
    tables: dict[str, Any] = {"LENGTH": np.full(sizes["B"], sizes["S"])}
    if work == "decode":
        pages = sizes.pop("S") // PAGE
        sizes |= {"PAGE": PAGE, "PAGES": sizes["B"] * pages, "MOST_PAGES": pages}
        tables["TABLE"] = np.arange(sizes["PAGES"]).reshape(sizes["B"], pages)
    return [f"-D{name}={value}" for name, value in sizes.items()] + given_tables(folder, tables)


def ratio(shape: dict[str, str], machine: str) -> float:
    """Above 1, we are predicted to be faster."""
    with tempfile.TemporaryDirectory() as folder:
        options = options_of(shape["work"], shape["sizes"], Path(folder))
        ours = predicted(
            EXAMPLES / f"{KERNELS[shape['work']]}.yaml", "--auto", f"--machine={machine}", *options
        )
    return float(shape[f"{machine}_ms"]) / float(ours["ms"])


def summary(ratios: list[float]) -> list[str]:
    return [f"{figure:.2f}" for figure in (statistics.geometric_mean(ratios), min(ratios), max(ratios))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the table in docs/performance.md")
    arguments = parser.parse_args()
    with (ROOT / "bench/measured/shapes.csv").open(encoding="utf-8") as file:
        shapes = list(csv.DictReader(file))
    rows, met = [], True
    for machine in MACHINES:
        with ThreadPoolExecutor(2) as pool:
            ratios = list(pool.map(ratio, shapes, [machine] * len(shapes)))
        for shape, found in zip(shapes, ratios, strict=True):
            print(f"{machine} {shape['work']} {shape['sizes']}: {found:.2f}")
        for work in KERNELS:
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
