"""A long task from shared memory to shared memory becomes a loop where the code would be too large."""

import random
import re

import pytest

ROLLED = re.compile(r"for \(int pass\w* = 0;.*\n *tw::write_rows")
KERNEL = """
name: rolled
sizes: {{M: 130, N: 100, K: 200}}
tensors:
  A: {{type: f16, shape: [M, K], tile: [128, 128]}}
  B: {{type: {kind}, shape: [N, 256], tile: [64, 128]}}
  S: {{type: f32, shape: [256], tile: [128]}}
  C: {{type: f32, shape: [M, N], tile: [128, 64]}}
grid: {{i: "cdiv(M, 128)", j: "cdiv(N, 64)"}}
loop:
  index: k
  to: cdiv(K, 128)
  init: {{acc: 0}}
  ops:
    b: load(B[j * 64, k * 128])
    acc: mma(load(A[i * 128, k * 128]), f16({tile} * {noise}).T, prev(acc))
after:
  out: store(C[i * 128, j * 64], acc)
"""
TILES = ["b", "b * load(S[k * 128])", "where(cols(128) % 3 == k, b, 1)", "(b + cols(128) % 7)"]
NOISE = ["rand(3, rows(64) * 256 + k * 128 + cols(128))", "erf(sin(b * 0.125)) * log1p(abs(b * 1.0))"]


def random_kernel(seed):
    rng = random.Random(seed)
    kind = rng.choice(["f32", "i8", "u4", "e4m3", "e2m1"])
    return KERNEL.format(kind=kind, tile=rng.choice(TILES), noise=rng.choice(NOISE))


def cache(kib):
    return f"--set=machine.costs.code_cache_kib={kib}"


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.quick_cases(2)
def test_a_rolled_task_is_right(twillc, machine, seed):
    words = ["-", f"--machine={machine}", "--choose=mma.operands=given"]
    text = random_kernel(seed)
    assert not ROLLED.search(twillc(*words, cache(512), stdin=text).stdout)
    kib = next(
        kib for kib in (32, 40, 24, 16, 12, 8) if ROLLED.search(twillc(*words, cache(kib), stdin=text).stdout)
    )
    done = twillc("run", *words, cache(kib), "--sms=2", "--draws=normal", stdin=text)
    assert "C: ok" in done.stdout and "spill stores" not in done.stderr


def test_dropout_fits_the_cache_on_blackwell(twillc):
    done = twillc("examples/training/attention_dropout.yaml", "--machine=b200")
    assert ROLLED.search(done.stdout) and "outgrows" not in done.stderr
