#!/usr/bin/env python3
"""Speeds of the low-precision GEMMs and of the kernels that DRAM limits, as --auto chooses them."""

from common import publish, table, verdict
from work import Work
from works import BLACKWELL_PRODUCTS, PLAIN_PRODUCT, PRODUCTS, STREAMS

MACHINES = ["h100", "b200"]
RATES = {"gemm_int8": 2, "gemm_tf32": 0.5, "gemm_mxfp8": 2, "gemm_nvfp4": 4}  # of the type, beside bf16's
MOST_STREAM_RATIO = 1.2


def product_row(work: Work) -> list[str]:
    shares: dict[str, float] = {}
    for machine in ["b200"] if work in BLACKWELL_PRODUCTS else MACHINES:
        plain = PLAIN_PRODUCT.predicted(machine)
        peak = RATES[work.path.stem] * plain["tflops"] / plain["tensor_useful"]
        shares[machine] = work.predicted(machine)["tflops"] / peak
    cells = [f"{shares[machine]:.0%}" if machine in shares else "" for machine in MACHINES]
    return [work.path.stem, *cells, verdict(min(shares.values()) > 0.85)]


def stream_ratios(work: Work, machine: str) -> tuple[float, float]:
    """By the model; and with the replay's cycles in place of the model's, where they outlast DRAM."""
    found = work.predicted(machine)
    on_sms = work.replayed_cycles(machine) / found["clock_mhz"] / 1e3
    replayed = found["launch_ms"] + max(on_sms, found["dram_ms"])
    least = found["launch_ms"] + found["least_dram_ms"]
    return found["ms"] / least, replayed / least


def stream_row(work: Work) -> list[str]:
    ratios = [stream_ratios(work, machine) for machine in MACHINES]
    cells = [f"{predicted:.2f}, {replayed:.2f}" for predicted, replayed in ratios]
    return [work.path.stem, work.sizes, *cells, verdict(max(map(max, ratios)) <= MOST_STREAM_RATIO)]


def tabulate() -> str:
    text = table(
        ["share of the type's rate", *MACHINES, "goal: over 85%"],
        map(product_row, PRODUCTS + BLACKWELL_PRODUCTS),
    )
    heading = [
        "time over DRAM's and the launch's: predicted, replayed",
        "sizes",
        *MACHINES,
        f"goal: {MOST_STREAM_RATIO}",
    ]
    return text + "\n" + table(heading, map(stream_row, STREAMS))


if __name__ == "__main__":
    raise SystemExit(publish("rates", __doc__, tabulate))
