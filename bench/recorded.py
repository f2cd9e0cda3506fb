#!/usr/bin/env python3
"""Tables of what tools/gpu-test measured on an H100, and the errors of the model and the replay beside it."""

import argparse
import json
import re
import statistics
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from common import ROOT, table, update_docs, verdict
from gpu.contests import CUBLAS, CUDNN, HEADLINE, OTHER_SIZES, OURS, TRITON, Contest
from rates import MOST_STREAM_RATIO, RATES
from shapes import LEAST_MEAN, LEAST_RATIO, summary
from work import Work
from works import (
    FEW_ROWS,
    PAIRS,
    PLAIN_PRODUCT,
    PRODUCTS,
    SERVING,
    STREAMS,
    all_works,
    serving_shapes,
    serving_work,
)

RECORD = ROOT / "bench/measured/h100.jsonl"
TIMES = ("median_ms", "p10_ms", "p90_ms", "measured", "library", "tokens_a_second")
# The works ran back to back for so long that power held the clock down, however short each was.
SUSTAINED = "--set=machine.costs.power_delay_us=1"
SHORT_MS, DRAM_SHARE = 0.035, 0.4

Case = dict[str, Any]
Cases = dict[str, Case]  # by name


def kept_of(case: Case) -> Case:
    kept = {key: value for key, value in case.items() if key in ("stage", "name", *TIMES)}
    if case["stage"] == "works":
        choice = re.search(r"^auto:(.*), predicted", case["summary"], re.MULTILINE)
        kept["chosen"] = choice[1].replace("as given", "").replace("-D ", "-D").strip() if choice else ""
    return kept


def take(report: Path) -> None:
    cases = json.loads(report.read_text())["cases"]
    timed = [case for case in cases if case["status"] == "ok" and set(case) & set(TIMES)]
    RECORD.write_text("".join(json.dumps(kept_of(case)) + "\n" for case in timed))


def contest_row(cases: Cases, contest: Contest) -> list[str]:
    def tflops(names: Iterable[str]) -> str:
        times = [cases[name]["median_ms"] for name in names if name in cases]
        return f"{contest.flops / min(times) / 1e9:.0f}" if times else ""

    entrants = contest.entrants("h100")
    families = [[OURS], [CUBLAS], [CUDNN], [name for name in entrants if name.startswith(TRITON)]]
    return [contest.name, *(tflops(map(contest.case_name, family)) for family in families)]


def contest_table(cases: Cases) -> str:
    contests = sorted(HEADLINE + OTHER_SIZES, key=lambda contest: (contest.example, contest.sizes))
    rows = [contest_row(cases, contest) for contest in contests]
    return table(["contest", "Twill", "cuBLAS", "cuDNN", "Triton"], [row for row in rows if row[1]])


def ms(cases: Cases, work: Work) -> float:
    return float(cases[work.name]["measured"]["ms"])


def beside_library(cases: Cases, work: Work) -> float | None:
    library = cases[work.name].get("library")
    return library["ms"] / ms(cases, work) if library else None


def serving_table(cases: Cases) -> str:
    rows = []
    for kind in [*SERVING, "all"]:
        shapes = [shape for shape in serving_shapes() if kind in (shape["work"], "all")]
        ratios = [float(shape["h100_ms"]) / ms(cases, serving_work(shape)) for shape in shapes]
        own = [ratio for shape in shapes if (ratio := beside_library(cases, serving_work(shape)))]
        holds = statistics.geometric_mean(ratios) >= LEAST_MEAN and min(ratios) >= LEAST_RATIO
        beside = ", ".join(summary(own)) if len(own) == len(shapes) else ""
        rows.append([kind, len(shapes), ", ".join(summary(ratios)), beside, verdict(holds) * (kind == "all")])
    goal = f"goal: a mean of {LEAST_MEAN:g}, and none under {LEAST_RATIO:g}"
    return table(["work", "shapes", "beside the engines", "beside PyTorch on the same GPU", goal], rows)


def ratio_table(cases: Cases) -> str:
    few_rows = FEW_ROWS.predicted("h100")["dram_ms"] / ms(cases, FEW_ROWS)
    ratios = [("gemm_w4a16, 16 rows", "DRAM", few_rows, 0.75)]
    for ours, other, goal in PAIRS:
        ratios.append((ours.path.stem, other.path.stem, ms(cases, other) / ms(cases, ours), goal))
    for work in PRODUCTS:
        plain = PLAIN_PRODUCT.predicted("h100")
        useful_cycles = plain["tensor_useful"] * plain["ms"] * plain["clock_mhz"] * 1e3
        share = useful_cycles / RATES[work.path.stem] / cases[work.name]["measured"]["cycles"]
        ratios.append((work.path.stem, "its type's rate, in cycles", share, 0.85))
    rows = [
        [ours, other, f"{ratio:.2f}", goal, verdict(ratio >= goal)] for ours, other, ratio, goal in ratios
    ]
    return table(["speed of", "beside", "measured", "goal", "result"], rows)


def stream_row(cases: Cases, work: Work) -> list[str]:
    found = work.predicted("h100")
    ratio = ms(cases, work) / (found["launch_ms"] + found["least_dram_ms"])
    library = beside_library(cases, work)
    cells = [f"{ms(cases, work) * 1e3:.1f}", f"{library:.2f}" if library else "", f"{ratio:.2f}"]
    return [work.path.stem, work.sizes, *cells, verdict(ratio <= MOST_STREAM_RATIO)]


def stream_table(cases: Cases) -> str:
    heading = ["kernel", "sizes", "µs", "speed beside PyTorch's", "time over DRAM's and the launch's"]
    rows = [stream_row(cases, work) for work in STREAMS if work.name in cases]
    return table([*heading, f"goal: {MOST_STREAM_RATIO}"], rows)


def errors_of(case: Case, work: Work) -> dict[str, float]:
    """By the rows of the table in which they count. The replay has no DRAM and no launch."""
    measured = case["measured"]
    same = replace(work, options=f"{case['chosen']} {SUSTAINED}")
    found = same.predicted("h100")
    error = found["ms"] / measured["ms"] - 1
    if measured["ms"] < SHORT_MS:
        return {f"the model, under {SHORT_MS * 1e3:.0f} µs": error}
    if found["dram_ms"] > DRAM_SHARE * measured["ms"]:
        return {"the model, where DRAM counts": error}
    kind = "`gemm`" if work.path.stem == "gemm" else "other kernels"
    replayed = same.replayed_cycles("h100") / measured["cycles"] - 1
    return {f"the model, {kind}": error, f"the replay, {kind}": replayed}


def error_table(cases: Cases) -> str:
    works = [
        work for name, work in all_works("h100").items() if name in cases and "outdated" not in cases[name]
    ]
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda work: errors_of(cases[work.name], work), works))
    rows = []
    for kind in sorted({kind for errors in found for kind in errors}):
        errors = [each[kind] for each in found if kind in each]
        figures = [f"{figure:+.0%}" for figure in (statistics.median(errors), min(errors), max(errors))]
        rows.append([kind, len(errors), sum(abs(error) <= 0.1 for error in errors), *figures])
    return table(["error in time of", "works", "within 10%", "median", "lowest", "highest"], rows)


TABLES = {
    "contests": contest_table,
    "serving": serving_table,
    "measured ratios": ratio_table,
    "streams": stream_table,
    "errors": error_table,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--take", type=Path, metavar="REPORT", help="first replace the times by a report.json's"
    )
    parser.add_argument("--update", action="store_true", help="rewrite the tables in docs/performance.md")
    arguments = parser.parse_args()
    if arguments.take:
        take(arguments.take)
    cases = {case["name"]: case for case in map(json.loads, RECORD.read_text().splitlines())}
    texts = {name: tabulate(cases) for name, tabulate in TABLES.items()}
    print(*texts.values(), sep="\n")
    for name, text in texts.items() if arguments.update else []:
        update_docs(name, text)
    return int(any(verdict(False) in text for text in texts.values()))


if __name__ == "__main__":
    raise SystemExit(main())
