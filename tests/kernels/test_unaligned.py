"""Tiles of tensors that TMA cannot take, at each alignment that the lanes tell apart."""

import json

import numpy as np
import pytest
from formulas import F32

slow = pytest.mark.slow

COPY = """
sizes: {{M: 1, N: 1}}
tensors:
  X: {{type: {type}, shape: [M, N], tile: [{rows}, {cols}]}}
  Y: {{type: {type}, shape: [M, N], tile: [{rows}, {cols}]}}
grid: {{i: "cdiv(M, {rows})", j: "cdiv(N, {cols}) + 1"}}
after:
  out: store(Y[i * {rows}, j * {cols} - 32], load(X[i * {rows}, j * {cols} - 32]) + 1)
"""


@pytest.mark.parametrize(
    ("kind", "rows", "cols", "length"),
    [
        ("bf16", 64, 64, 101),
        ("i8", 48, 32, 67),
        pytest.param("bf16", 48, 48, 102, marks=slow),
        pytest.param("bf16", 16, 128, 100, marks=slow),
        pytest.param("i8", 64, 128, 134, marks=slow),
        pytest.param("i8", 80, 64, 68, marks=slow),
        pytest.param("f32", 32, 40, 77, marks=slow),
        pytest.param("f32", 64, 32, 78, marks=slow),
    ],
)
def test_each_element_is_moved_once(check, rng, kind, rows, cols, length):
    """The tiles reach past every side of the tensor but its top."""
    x = rng.integers(-50, 50, (rows + 5, length)).astype(np.int8 if kind == "i8" else np.float32)
    text = COPY.format(type=kind, rows=rows, cols=cols)
    check(text, f"M={rows + 5} N={length}", {"X": x}, F32, Y=x + 1)


@pytest.mark.parametrize("depth", [1026, pytest.param(1027, marks=slow), pytest.param(1028, marks=slow)])
def test_the_model_follows_the_replay(twillc, depth):
    words = ["examples/gemm.yaml", "-DM=128", "-DN=256", f"-DK={depth}", "--format=json"]
    predicted = json.loads(twillc("bench", *words, "--predict").stdout)["predicted"]
    simulated = json.loads(twillc("replay", *words).stdout)["simulated"]
    assert predicted["trip_cycles"] == pytest.approx(simulated["trip_cycles"], rel=0.12)
