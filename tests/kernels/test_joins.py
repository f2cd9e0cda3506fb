"""Runs that meet, and share out what follows their loop."""

import json
import random

import numpy as np
import pytest
from formulas import BF16, F32

slow = pytest.mark.slow
MEETINGS = ["--split=4 --join=cluster", "--split=5 --join=all --sms=11"]

PRODUCT = """
    params: {BM: 64, BN: 64}
    sizes: {M: 70, N: 100, K: 300}
    tensors:
      A: {type: f16, shape: [M, K], tile: [BM, 32]}
      B: {type: f16, shape: [N, K], tile: [BN, 32]}
      BIAS: {type: f32, shape: [N], tile: [BN]}
      C: {type: f32, shape: [M, N], tile: [BM, BN]}
      SUMS: {type: f32, shape: ["cdiv(N, BN)", M], tile: [BM]}
    grid: {i: "cdiv(M, BM)", j: "cdiv(N, BN)"}
    before:
      bias: load(BIAS[j * BN])
    loop:
      index: k
      to: cdiv(K, 32)
      init: {acc: bias + 0 * rows(BM), total: 0}
      ops:
        a: load(A[i * BM, k * 32])
        acc: mma(a, load(B[j * BN, k * 32]).T, prev(acc))
        total: prev(total) + rowsum(a)
    after:
      sums: store(SUMS[j, i * BM], total.T)
      out: store(C[i * BM, j * BN], RESULT)
"""


def stores_of(twillc, text, *options):
    dump = twillc("-", "--dump=clean", *options, stdin="name: kernel\n" + text.replace("\n    ", "\n")).stdout
    return [line.split(" = ")[0].strip() for line in dump.splitlines() if "= store" in line]


def check_product(check, normal, options, rows=70, cols=100, tile_cols=64):
    """The result uses the sum's init, a narrow carried value, a load and each column's place in its tile."""
    a, b, bias = normal("f16", rows, 300), normal("f16", cols, 300), normal("f32", cols)
    sums = a.sum(1, keepdims=True)
    wanted = (a @ b.T + bias) * bias + sums + np.arange(cols) % tile_cols
    text = PRODUCT.replace("RESULT", "acc * bias + total + cols(BN)")
    words = f"M={rows} N={cols} BN={tile_cols} {options}"
    check(text, words, {"A": a, "B": b, "BIAS": bias}, F32, C=wanted, SUMS=np.vstack([sums.T, sums.T]))


@pytest.mark.parametrize("options", MEETINGS)
@pytest.mark.quick_cases(1)
def test_each_run_joins_and_stores_its_own_columns(check, normal, options):
    check_product(check, normal, options)


@pytest.mark.parametrize(
    ("result", "joiner", "cols"),
    [("acc * bias + total", "all", 16), ("acc * bias", "last", 64), ("acc - rowmax(acc)", "all", 64)],
)
def test_only_elementwise_results_are_sliced(twillc, result, joiner, cols):
    stores = stores_of(twillc, PRODUCT.replace("RESULT", result), "--split=5", f"--join={joiner}")
    assert stores[-1] == f"out: f32[64, {cols}]"


@pytest.mark.parametrize("options", MEETINGS)
@slow
def test_one_run_stores_what_cannot_be_sliced(check, normal, options):
    a, b, bias = normal("f16", 70, 300), normal("f16", 64, 300), normal("f32", 64)
    product = a @ b.T + bias
    text = PRODUCT.replace("RESULT", "acc - rowmax(acc)")
    check(text, f"N=64 {options}", {"A": a, "B": b, "BIAS": bias}, F32, C=product - product.max(1)[:, None])


@pytest.mark.parametrize("options", MEETINGS)
@pytest.mark.quick_cases(1)
def test_later_loops_are_split_too(check, normal, options):
    """The third loop cannot be split, so every run makes it for the fourth."""
    text = """
        sizes: {M: 3, N: 2900}
        tensors:
          X: {type: bf16, shape: [M, N], tile: [1, 512]}
          Y: {type: bf16, shape: [M, N], tile: [1, 512]}
          Z: {type: f32, shape: [M, 3, 1], tile: [1, 1]}
        grid: {i: M}
        loop:
          - index: t
            to: cdiv(N, 512)
            init: {total: 0}
            ops:
              total: prev(total) + rowsum(load(X[i, t * 512]))
            merge: {total: left(total) + right(total)}
          - index: u
            to: cdiv(N, 512)
            init: {squares: 0}
            ops:
              d: where(u * 512 + cols(512) < N, load(X[i, u * 512]) - total / N, 0)
              squares: prev(squares) + rowsum(d * d)
          - index: v
            to: 3
            init: {gain: 1}
            ops:
              gain: prev(gain) * 0.5 + squares / N
              z: store(Z[i, v, 0], gain)
          - index: w
            to: cdiv(N, 512)
            ops:
              y: store(Y[i, w * 512], (load(X[i, w * 512]) - total / N) * gain)
    """
    x = normal("bf16", 3, 2900)
    variance = x.var(1)[:, None, None]
    gains = np.array([0.5, 0.25, 0.125])[:, None] + variance * np.array([1, 1.5, 1.75])[:, None]
    check(text, options, {"X": x}, BF16, Y=(x - x.mean(1, keepdims=True)) * gains[:, 2], Z=gains)


@pytest.mark.parametrize(
    "words",
    [
        "attention_paged.yaml --split=3 --join=cluster",
        pytest.param("mla_decode.yaml --split=5 --join=all", marks=slow),
        pytest.param("rows/softmax.yaml --split=2 --join=cluster --blocks=2", marks=slow),
        pytest.param("gemm.yaml -DBM=16 -DBN=64 -DM=16 --split=17 --join=all", marks=slow),
    ],
)
def test_examples_are_right(twillc, machine, words):
    twillc("run", *f"examples/{words}".split(), f"--machine={machine}", "--draws=normal")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gemm.yaml --join=all", "joins the runs of --split=N"),
        ("gemm.yaml --split=9 --join=cluster", "at most 8 runs"),
        ("gemm.yaml --split=2 --join=all --tiles=steal", "cannot be stolen"),
        ("gemm.yaml --split=2 --join=all --dependent-launch", "cooperative launch"),
        ("gemm.yaml -DBM=64 -DBN=64 --split=4 --join=all --sms=3", "4 runs need an SM each"),
        ("mla_decode.yaml --split=2 --join=cluster", "--join=all would keep in a workspace"),
        ("decoding/projection_in_place.yaml --split=2 --join=all", "--join=last can update it in place"),
    ],
)
def test_what_cannot_meet_is_refused(twillc, words, message):
    assert message in twillc("run", *f"examples/{words}".split(), status=2).stderr


def test_each_sub_tile_keeps_its_own_copy_of_a_single_value(twillc):
    """A long row is spread over two groups, which exchange only partial results."""
    words = ["examples/rows/softmax.yaml", "-DM=3", "-DN=9000", "-DBM=1", "-DBN=4096"]
    assert {"m.0", "m.1"} <= json.loads(twillc(*words, "--emit=json").stdout)["ops"].keys()
    twillc("run", *words)


@pytest.mark.parametrize("options", ["--split=3", "--split=8 --join=stream --sms=7"])
@pytest.mark.quick_cases(1)
def test_a_wide_result_is_right_in_passes(check, normal, options):
    check_product(check, normal, f"BM=128 {options}", rows=200, cols=400, tile_cols=256)


@pytest.mark.parametrize("joiner", ["last", "stream"])
@pytest.mark.parametrize("name", ["gemm", "swiglu"])
def test_a_split_keeps_blackwells_interval(twillc, name, joiner):
    words = [f"examples/{name}.yaml", "--machine=b200"]
    split = [*words, "--split=4", f"--join={joiner}"]
    whole, in_runs = (json.loads(twillc(*given, "--emit=json").stdout)["ii"] for given in (words, split))
    assert in_runs == whole


def test_a_tensor_that_is_stored_twice_is_not_joined_in_passes(twillc):
    words = ["--machine=b200", "-DBM=128", "-DBN=256", "--split=2"]
    once = PRODUCT.replace("RESULT", "acc")
    twice = once + "      again: store(C[i * BM, j * BN + 8], acc * 2)\n"
    assert stores_of(twillc, once, *words)[-1].endswith("[128, 64]")
    assert stores_of(twillc, twice, *words)[-1].endswith("[128, 256]")


def random_result(rng, depth):
    """An expression that treats the columns of `acc` separately."""
    if not depth:
        return "acc"
    other = rng.choice(["bias", "total", "acc", "cols(BN)", "rows(BM)", "0.5"])
    form = rng.choice(["({} + {})", "({} * {})", "max({}, {})", "where(cols(BN) % 3 == 1, {}, {})"])
    return form.format(random_result(rng, depth - 1), other)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.quick_cases(1)
def test_random_wide_results_are_right_in_passes(twillc, seed):
    rng = random.Random(seed)
    text = PRODUCT.replace("RESULT", random_result(rng, rng.randrange(4)))
    words = ["--machine=b200", f"-DBM={rng.choice([128, 256])}", f"-DBN={rng.choice([160, 192, 224, 256])}"]
    words += [f"-D{size}={rng.randrange(8, 520, 8)}" for size in "MNK"]
    words += [f"--split={rng.choice([2, 3, 8])}", f"--join={rng.choice(['last', 'stream'])}"]
    assert sum(store.startswith("out") for store in stores_of(twillc, text, *words)) > 1
    kernel = "name: kernel\n" + text.replace("\n    ", "\n")
    twillc("run", "-", *words, f"--sms={rng.randrange(2, 12)}", f"--seed={seed}", stdin=kernel)
