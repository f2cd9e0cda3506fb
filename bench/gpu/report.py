"""The report: as JSON, and as the Markdown that is made from it."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from common import table, verdict

from .contests import CUBLAS, CUDNN, OURS, TRITON
from .figures import figure_tables
from .host import MISSING
from .supervisor import CRASHED, FAILED, HUNG, LEFT_OUT, OK, UNAVAILABLE, Result

FORMAT = "twill gpu-test 1"
BAD = (FAILED, CRASHED, HUNG)
NOT_RUN = (UNAVAILABLE, LEFT_OUT)
PEERS = {CUBLAS: "cuBLAS", CUDNN: "cuDNN", TRITON: "Triton"}
NAMES_SHOWN = 6  # of the cases that one cause kept from running

Report = dict[str, Any]


def is_ours(report: object) -> bool:
    """Whether it is a report from which a run can resume."""
    if not isinstance(report, dict) or report.get("format") != FORMAT:
        return False
    kinds = {"device": dict, "runs": list, "cases": list}
    if not all(isinstance(report.get(key), kind) for key, kind in kinds.items()):
        return False
    return all(
        isinstance(case, dict) and {"stage", "name", "status"} <= set(case) for case in report["cases"]
    )


def grouped(cases: Iterable[Result], *keys: str) -> dict[tuple[Any, ...], list[Result]]:
    groups: dict[tuple[Any, ...], list[Result]] = {}
    for case in cases:
        groups.setdefault(tuple(case.get(key) for key in keys), []).append(case)
    return groups


def speed_of(entrants: list[Result]) -> dict[str, Any]:
    """Of one contest. A family is represented by its fastest entrant that was right."""
    best: dict[str, dict[str, Any]] = {}
    as_written = None
    for case in sorted(entrants, key=lambda case: case["median_ms"]):
        tflops = case["flops"] / case["median_ms"] / 1e9
        spread = (case["p90_ms"] - case["p10_ms"]) / case["median_ms"]
        figures = {"entrant": case["entrant"], "tflops": tflops, "spread": spread}
        best.setdefault(case["entrant"].split()[0], figures)
        if case["entrant"] == OURS:
            as_written = tflops
    goal, ratios, met = entrants[0]["goal"], {}, None
    if OURS in best:
        ours = best[OURS]["tflops"]
        ratios = {family: ours / figures["tflops"] for family, figures in best.items() if family != OURS}
        if goal["peer"] in ratios or not goal["ratio"]:
            met = ours >= goal["tflops"] and ratios.get(goal["peer"], 0) >= goal["ratio"]
    speeds = {"tflops_as_written": as_written, "best": best, "ratios": ratios}
    return {"contest": entrants[0]["contest"], **speeds, "goal": goal | {"met": met}}


def as_json(device: dict[str, Any], runs: list[dict[str, Any]], cases: list[Result]) -> Report:
    timed = [case for case in cases if case["status"] == OK and "median_ms" in case]
    return {
        "format": FORMAT,
        "figures": "emulated" if device["name"] == "emulator" else "measured on a GPU",
        "device": device,
        "versions": {name: text for case in cases for name, text in case.get("versions", {}).items()},
        "runs": runs,
        "counts": dict(Counter(case["status"] for case in cases)),
        "speeds": [speed_of(entrants) for entrants in grouped(timed, "contest").values()],
        "cases": cases,
    }


def faults(report: Report) -> list[Result]:
    """A peer that fails says nothing against Twill."""
    return [case for case in report["cases"] if case["status"] in BAD and not case.get("is_peer")]


def exit_status(report: Report) -> int:
    if faults(report):
        return 1
    return 0 if report["counts"].get(OK) else MISSING


def literal(text: object) -> str:
    """Text that Markdown shows as it is, on one line and in a table too."""
    return re.sub(r"([\\`*_<>\[\]|&~])", r"\\\1", " ".join(str(text).split()))


def quoted(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}\n"


def origin(report: Report) -> str:
    device = report["device"]
    if report["figures"] == "emulated":
        return (
            f"**Emulated: no GPU took part, and no speed was measured.** The kernels for "
            f"{device['machine']} ran in Twill's own emulator, and "
            "PyTorch on the CPU stood in for cuBLAS and cuDNN."
        )
    return f"**Measured on a GPU: {literal(device['name'])}.**"


def outcome(report: Report) -> str:
    counts, wrong = report["counts"], len(faults(report))
    peers = sum(counts.get(status, 0) for status in BAD) - wrong
    not_run = sum(counts.get(status, 0) for status in NOT_RUN)
    seconds = " s and ".join(str(run["seconds"]) for run in report["runs"])
    total, passed = len(report["cases"]), counts.get(OK, 0)
    text = f"Of {total} cases, {passed} passed, {wrong} went wrong and {not_run} did not run"
    if peers:
        text += f"; {peers} more are peers that failed"
    return f"{text}. It took {seconds} s."


def stage_table(report: Report) -> str:
    statuses, rows = [OK, *BAD, *NOT_RUN], []
    for (stage,), cases in grouped(report["cases"], "stage").items():
        counts = Counter(case["status"] for case in cases)
        rows.append([stage, *(counts[status] or "" for status in statuses)])
    return table(["stage", *statuses], rows)


def goal_text(goal: dict[str, Any]) -> str:
    wanted = []
    if goal["ratio"]:
        wanted.append(f"{goal['ratio']:g} of {PEERS[goal['peer']]}")
    if goal["tflops"]:
        wanted.append(f"{goal['tflops']:g}")
    if not wanted:
        return ""
    return f"{' and '.join(wanted)}: {'not judged' if goal['met'] is None else verdict(goal['met'])}"


def speed_row(speed: dict[str, Any]) -> list[str]:
    def figure(number: float | None, form: str = ".0f") -> str:
        return "" if number is None else format(number, form)

    best, ours = speed["best"], speed["best"].get(OURS, {})
    return [
        literal(speed["contest"]),
        figure(speed["tflops_as_written"]),
        figure(ours.get("tflops")),
        *(figure(best.get(family, {}).get("tflops")) for family in PEERS),
        literal(ours.get("entrant", "").removeprefix(OURS)),
        figure(ours.get("spread"), ".1%"),
        figure(speed["ratios"].get(speed["goal"]["peer"]), ".3f"),
        goal_text(speed["goal"]),
    ]


def speed_table(report: Report) -> str:
    ours = ["Twill as written", "Twill's best"]
    heading = ["TFLOP/s", *ours, *PEERS.values(), "best options", "spread", "ratio", "goal"]
    return table(heading, map(speed_row, report["speeds"]))


def summary(report: Report) -> str:
    """The top of the page, which is also the end of the command's output."""
    parts = [origin(report) + "\n", outcome(report) + "\n", stage_table(report)]
    if report["speeds"]:
        parts.append(speed_table(report))
    return "\n".join(parts)


def not_run_table(cases: list[Result]) -> str:
    rows = []
    for (stage, detail), group in grouped(cases, "stage", "detail").items():
        names = "; ".join(case["name"] for case in group[:NAMES_SHOWN])
        if len(group) > NAMES_SHOWN:
            names += f"; and {len(group) - NAMES_SHOWN} more"
        rows.append([stage, literal(detail)[:300], literal(names)])
    return table(["stage", "why", "cases"], rows)


def as_markdown(report: Report) -> str:
    cases = report["cases"]
    parts = ["# Report of tools/gpu-test\n", summary(report)]

    def add_quotes(heading: str, chosen: list[Result], key: str) -> None:
        if chosen:
            parts.append(f"## {heading}\n")
        for case in chosen:
            parts.append(f"{case['stage']}: {literal(case['name'])}: {case['status']}\n")
            parts.append(quoted(case.get(key, "")))

    add_quotes("What went wrong", faults(report), "detail")
    add_quotes("Peers that failed", [c for c in cases if c["status"] in BAD and c.get("is_peer")], "detail")
    for stage, text in figure_tables([case for case in cases if case["status"] == OK]).items():
        parts += [f"## Times: {stage}\n", text]
    if not_run := [case for case in cases if case["status"] in NOT_RUN]:
        parts += ["## What did not run\n", "The same command again tries these.\n", not_run_table(not_run)]
    add_quotes("Calibration and predictions", [case for case in cases if case.get("quote")], "quote")
    facts = report["device"] | report["versions"]
    parts += ["## The machine\n", table(["", ""], ([literal(k), literal(v)] for k, v in facts.items()))]
    return "\n".join(parts)
