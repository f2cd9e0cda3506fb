"""Expressions that the generator computes in fewer instructions than they are written in."""

import math

import numpy as np
import pytest
from formulas import F32

slow = pytest.mark.slow

EXTREMES = """
params: {T: bf16, BM: 64, N: 96}
sizes: {M: 70}
tensors:
  X: {type: T, shape: [M, N], tile: [BM, N]}
  Y: {type: f32, shape: [4, M], tile: [BM]}
grid: {i: "cdiv(M, BM)"}
after:
  x: load(X[i * BM, 0])
  greatest: store(Y[0, i * BM], rowmax(x).T)
  least: store(Y[1, i * BM], rowmin(x).T)
  largest: store(Y[2, i * BM], rowmax(abs(x)).T)
  smallest: store(Y[3, i * BM], rowmin(abs(x)).T)
"""

LIMITED = """
params: {BM: 64, N: 64}
sizes: {M: 70}
tensors:
  X: {type: f32, shape: [M, N], tile: [BM, N]}
  LIMIT: {type: i32, shape: [M], tile: [BM]}
  Y: {type: f32, shape: [M, N], tile: [BM, N]}
grid: {i: "cdiv(M, BM)"}
after:
  x: load(X[i * BM, 0])
  is_kept: cols(N) COMPARISON load(LIMIT[i * BM]).T
  total: rowsum(where(is_kept, x, 0))
  out: store(Y[i * BM, 0], where(is_kept, x, total))
"""
COMPARISONS = {"<": np.less, "==": np.equal, ">=": np.greater_equal, "<=": np.less_equal, "!=": np.not_equal}


def cuda_of(twillc, tmp_path, text, *options):
    (path := tmp_path / "kernel.yaml").write_text("name: kernel\n" + text)
    return twillc(path, *options).stdout


@pytest.mark.parametrize(("kind", "bm", "n"), [("bf16", 1, 2048), ("f16", 64, 96), ("bf16", 8, 1024)])
@pytest.mark.quick_cases(2)
def test_extremes_of_16_bit_rows(check, normal, kind, bm, n):
    x = normal(kind, 70, n)
    x[0], x[1, ::3], x[2, 5], x[3, 6] = -np.abs(x[0]), np.nan, np.inf, -np.inf
    extremes = [function(values, 1) for values in (x, np.abs(x)) for function in (np.nanmax, np.nanmin)]
    check(EXTREMES, f"T={kind} BM={bm} N={n}", {"X": x}, 0, Y=np.array(extremes))


def test_16_bit_extremes_are_taken_two_at_a_time(twillc, tmp_path):
    cuda = cuda_of(twillc, tmp_path, EXTREMES)
    assert cuda.count("tw::extremum_of_pairs<") == 4
    assert "tw::reduce_own<" not in cuda


@pytest.mark.parametrize("comparison", COMPARISONS)
@pytest.mark.parametrize(("bm", "n"), [(64, 64), pytest.param(1, 1024, marks=slow)])
@pytest.mark.quick_cases(2)
def test_columns_beside_a_loaded_limit_of_any_size(check, normal, rng, comparison, bm, n):
    x, limits = normal("f32", 70, n), rng.integers(-3, n + 3, 70, dtype=np.int32)
    limits[:6] = -(2**31), 1 - 2**31, 2**31 - 1, -1, 0, n - 1
    is_kept = COMPARISONS[comparison](np.arange(n), limits[:, None])
    y = np.where(is_kept, x, (x * is_kept).sum(1, keepdims=True))
    check(LIMITED.replace("COMPARISON", comparison), f"BM={bm} N={n}", {"X": x, "LIMIT": limits}, F32, Y=y)


def test_a_test_of_columns_is_left_to_its_readers(twillc, tmp_path):
    assert "int is_kept[" not in cuda_of(twillc, tmp_path, LIMITED.replace("COMPARISON", "<"))


ERF = """
tensors:
  X: {type: f32, shape: [64, 128], tile: [64, 128]}
  Y: {type: f32, shape: [64, 128], tile: [64, 128]}
after:
  out: store(Y[0, 0], erf(load(X[0, 0])))
"""


def test_erf_is_within_its_absolute_error_everywhere(check):
    sizes = [0, np.inf, np.nan, *np.linspace(0, 6, 3093), *np.geomspace(1e-30, 3e38, 1000)]
    x = np.array([sizes, np.negative(sizes)], np.float32).reshape(64, 128)
    y = np.vectorize(math.erf)(x.astype(np.float64))
    got = check(ERF, "", {"X": x}, 1, Y=np.where(np.isnan(x), np.nan, y))["Y"]
    assert np.nanmax(np.abs(got - y)) < 2**-21
