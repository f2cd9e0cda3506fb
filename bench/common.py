"""What the benchmarks share."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
WORKLOADS = ROOT / "bench" / "workloads"
TWILLC = ROOT / os.environ.get("TWILL_BUILD", "build") / "twillc"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """In Markdown."""
    return "".join(
        "| " + " | ".join(map(str, row)) + " |\n" for row in [heading, ["---"] * len(heading), *rows]
    )


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def update_docs(name: str, text: str, page_name: str = "performance.md") -> None:
    """Replaces what stands between `<!-- NAME -->` and `<!-- end -->` in a page of the manual."""
    page, opening, closing = ROOT / "docs" / page_name, f"<!-- {name} -->\n", "<!-- end -->"
    before, found, rest = page.read_text(encoding="utf-8").partition(opening)
    if not found or closing not in rest:
        raise SystemExit(f"error: {page} has no block from {opening.strip()} to {closing}")
    page.write_text(before + opening + text + rest[rest.index(closing) :], encoding="utf-8")
