"""Long rows that are gathered, scattered, reduced down their columns, scanned or sliced. They stay folded."""

import json

import numpy as np
import pytest
from formulas import BF16, F32

slow = pytest.mark.slow

TOKENS = """
params: {K: 8, D: 1024}
sizes: {T: 3, R: 40}
tensors:
  X: {type: bf16, shape: [R, D], tile: [K, D]}
  ROW: {type: i32, shape: [T, K], tile: [K]}
  W: {type: f32, shape: [T, K], tile: [K]}
  Y: {type: f32, shape: [T, D], tile: [D]}
  Z: {type: f32, shape: [R, D], tile: [K, D]}
grid: {t: T}
after:
  row: load(ROW[t, 0]).T
  w: load(W[t, 0]).T
"""
COMBINE = TOKENS + "  out: store(Y[t, 0], colsum(load(X[row, 0]) * w))\n"
EXTREMES = TOKENS + "  x: load(X[t * K, 0]) * w\n  out: store(Y[t, 0], colmax(x) - colmin(x))\n"
SPREAD = TOKENS + "  out: add_to(Z[row, 0], load(X[t * K, 0]) * w)\n"

ROW = """
params: {N: 2048, OUT: N}
sizes: {M: 2}
tensors:
  X: {type: f32, shape: [M, N], tile: [N]}
  Y: {type: f32, shape: [M, OUT], tile: [OUT]}
grid: {i: M}
after:
  x: load(X[i, 0]) * 2
"""
SCAN = ROW + "  out: store(Y[i, 0], rowcumsum(x))\n"
PAIRS = ROW + "  out: store(Y[i, 0], x[:, 0::2] * x[:, 1::2])\n"
HALVES = ROW + "  out: store(Y[i, 0], x[:, :OUT] * x[:, OUT:])\n"
TURNED = ROW + "  out: store(X[i, 0], hcat(-x[:, N // 2:], x[:, :N // 2]))\n"

SHAPES = [(8, 1024), (3, 1001), pytest.param(16, 256, marks=slow), pytest.param(2, 20000, marks=slow)]


def table(rng, k):
    """The first work tile has all its rows, and the others lack some."""
    rows = rng.integers(0, 48, (3, k), dtype=np.int32)
    rows[1, 0], rows[2, -1] = -1, 48
    return rows


@pytest.mark.parametrize(("k", "d"), SHAPES)
@pytest.mark.quick_cases(2)
def test_a_weighted_sum_of_gathered_rows(check, normal, rng, k, d):
    x, w, rows = normal("bf16", 48, d), normal("f32", 3, k), table(rng, k)
    padded = np.vstack([x, np.zeros(d)])
    sums = (padded[rows] * w[..., None]).sum(1)
    check(COMBINE, f"R=48 K={k} D={d}", {"X": x, "W": w, "ROW": rows}, F32, Y=sums)


@pytest.mark.parametrize(("k", "d"), SHAPES)
@pytest.mark.quick_cases(1)
def test_rows_that_are_added_where_a_table_says(check, normal, rng, k, d):
    x, w, rows = normal("bf16", 48, d), normal("f32", 3, k), table(rng, k)
    sums = np.zeros((49, d))
    np.add.at(sums, rows.ravel(), x[: 3 * k] * w.reshape(-1, 1))
    check(SPREAD, f"R=48 K={k} D={d}", {"X": x, "W": w, "ROW": rows}, F32, Z=sums[:48])


@pytest.mark.parametrize(("k", "d"), SHAPES)
@pytest.mark.quick_cases(1)
def test_two_reductions_of_the_same_columns(check, normal, k, d):
    x, w = normal("bf16", 3 * k, d), normal("f32", 3, k)
    weighted = x.reshape(3, k, d) * w[..., None]
    check(EXTREMES, f"R={3 * k} K={k} D={d}", {"X": x, "W": w}, BF16, Y=np.ptp(weighted, axis=1))


@pytest.mark.parametrize("length", [1001, pytest.param(512, marks=slow), pytest.param(8192, marks=slow)])
def test_a_running_sum(check, rng, length):
    """An infinity reaches no sum before it."""
    x = rng.integers(-8, 9, (2, length)).astype(np.float64)
    x[1, -70] = np.inf
    check(SCAN, f"N={length}", {"X": x}, 0, Y=np.cumsum(2 * x, 1))


@pytest.mark.quick_cases(1)
def test_parts_of_a_computed_row(check, normal):
    x = normal("f32", 2, 5760)
    check(PAIRS, "N=5760 OUT=2880", {"X": x}, F32, Y=4 * x[:, 0::2] * x[:, 1::2])
    check(HALVES, "N=5760 OUT=2880", {"X": x}, F32, Y=4 * x[:, :2880] * x[:, 2880:])
    check(TURNED, "N=5760", {"X": x}, F32, X=2 * np.hstack([-x[:, 2880:], x[:, :2880]]))


@pytest.mark.parametrize(
    ("text", "defines", "elements"),
    [
        (COMBINE, "D=2048", 16384),
        (SPREAD, "D=2048", 16384),
        (EXTREMES, "D=2048", 16384),
        (SCAN, "N=4096", 4096),
        (PAIRS, "N=4096 OUT=2048", 4096),
        (HALVES, "N=4096 OUT=2048", 4096),
        (TURNED, "N=4096", 4096),
    ],
    ids=["combine", "spread", "extremes", "scan", "pairs", "halves", "turned"],
)
def test_every_thread_has_a_part(twillc, text, defines, elements):
    """A row that is not folded has four threads, which take several cycles for each element."""
    options = [f"-D{word}" for word in defines.split()]
    schedule = json.loads(twillc("-", *options, "--emit=json", stdin="name: kernel" + text).stdout)
    assert schedule["ii"] < elements / 2
