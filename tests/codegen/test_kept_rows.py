"""A gather whose rows are the same in every trip finds them once, before the loop."""

import pytest

ROWS = [3, -1, 39, 40, 0, 17, 2**31 - 1, 17, 8, 21, 30] * 14
GATHER = """
name: gather
params: {T: bf16, BM: 128, BK: 64}
sizes: {M: 154, R: 40, K: 192, START: 0}
tensors:
  ROW: {type: i32, shape: [M], tile: [BM], example: ROWS}
  X: {type: T, shape: [R, K], tile: [BM, BK]}
  W: {type: T, shape: [32, K], tile: [32, BK]}
  Y: {type: f32, shape: [M, 32], tile: [BM, 32]}
grid: {i: "cdiv(M, BM)"}
before:
  row: load(ROW[i * BM]).T
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    acc: mma(load(X[row, k * BK - START]), load(W[0, k * BK]).T, prev(acc))
after:
  out: store(Y[i * BM, 0], acc)
""".replace("ROWS", str(ROWS))


def test_only_rows_that_stay_and_are_few_are_kept(twillc):
    assert "tw::KeptRows" in twillc("-", stdin=GATHER).stdout
    assert "tw::KeptRows" not in twillc("-", stdin=GATHER.replace("X[row,", "X[row + k,")).stdout
    assert "tw::KeptRows" not in twillc("-", "-DBM=256", stdin=GATHER).stdout


@pytest.mark.parametrize(
    "defines",
    ["K=200", "START=64", "START=3", "K=196", "BK=128 K=256", "BK=16", "BM=72 BK=32", "BM=8", "T=e4m3 K=256"],
)
@pytest.mark.quick_cases(2)
def test_rows_that_are_missing_short_or_unaligned(twillc, machine, defines):
    options = [f"-D{define}" for define in defines.split()]
    assert "tw::KeptRows" in twillc("-", *options, f"--machine={machine}", stdin=GATHER).stdout
    assert "Y: ok" in twillc("run", "-", *options, f"--machine={machine}", "--sms=1", stdin=GATHER).stdout
