"""The report's tables of the works, of FlexAttention and of decoding."""

from collections.abc import Callable

from common import table

from .supervisor import Result


def work_row(case: Result) -> list[object]:
    ours, library = case["measured"], case.get("library")
    beside = [f"{library['ms']:.4g}", f"{library['ms'] / ours['ms']:.2f}"] if library else ["", ""]
    return [case["name"], f"{ours['ms']:.4g}", f"{ours['mhz']:.0f}", *beside]


def variant_row(case: Result) -> list[object]:
    row = [case["name"]]
    for name in ("forward", "backward"):
        ours, library = (case[name][side]["median_ms"] for side in ("measured", "library"))
        row += [f"{ours:.3g}", f"{library / ours:.2f}"]
    return row


def decoder_row(case: Result) -> list[object]:
    step = f"{case['measured']['ms']:.3f}" if "measured" in case else ""
    return [case["name"], f"{case['tokens_a_second']:.0f}", step]


BESIDE = "speed beside PyTorch's"
TABLES: dict[str, tuple[list[str], Callable[[Result], list[object]]]] = {  # by the title of a stage
    "works": (["work", "ms", "MHz", "PyTorch's ms", BESIDE], work_row),
    "FlexAttention": (["variant", "forward ms", BESIDE, "backward ms", BESIDE], variant_row),
    "decoding": (["launches", "tokens a second", "ms of a step on the GPU"], decoder_row),
}


def figure_tables(passed: list[Result]) -> dict[str, str]:
    """For each stage that has any."""
    tables = {}
    for stage, (heading, row_of) in TABLES.items():
        if rows := [row_of(case) for case in passed if case["stage"] == stage]:
            tables[stage] = table(heading, rows)
    return tables
