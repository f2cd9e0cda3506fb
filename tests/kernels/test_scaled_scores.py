"""An online softmax whose scores are scaled before their maximum is taken, as people usually write it."""

import json
import random

import numpy as np
import pytest
from formulas import BF16

slow = pytest.mark.slow

KERNEL = """
params: {{D: 64, BM: 64, BN: 64}}
sizes: {{SQ: 70, SK: 200}}
scalars: {{scale: 0.125}}
tensors:
  Q: {{type: bf16, shape: [SQ, D], tile: [BM, D]}}
  K: {{type: bf16, shape: [SK, D], tile: [BN, D]}}
  V: {{type: bf16, shape: [SK, D], tile: [BN, D]}}
  O: {{type: f32, shape: [SQ, D], tile: [BM, D]}}
  LSE: {{type: f32, shape: [SQ], tile: [BM]}}
grid: {{i: "cdiv(SQ, BM)"}}
before:
  q: load(Q[i * BM, 0])
loop:
  index: j
  to: cdiv(SK, BN)
  init: {{m: {lowest}, l: 0, o: 0}}
  ops:
    raw: mma(q, load(K[j * BN, 0]).T)
    is_key: j * BN + cols(BN) < SK
    s: {s}
    m: max(prev(m), rowmax(s))
    shift: {shift}
    a: {a}
    p: {p}
    l: prev(l) * a + rowsum(p)
    o: prev(o) * a + mma(bf16(p), load(V[j * BN, 0]))
after:
  out: store(O[i * BM, 0], o / l)
  lse: store(LSE[i * BM], ({lse}).T)
"""
USUAL = {
    "lowest": "-inf",
    "s": "where(is_key, raw * scale, -inf)",
    "shift": "m",
    "a": "exp(prev(m) - shift)",
    "p": "exp(s - shift)",
    "lse": "m + log(l)",
}
LOG2_E = 1.442695041
SPELLINGS = {
    "usual": {},
    "no mask": {"s": "raw * scale"},
    "base 2": {
        "s": f"where(is_key, raw * scale * {LOG2_E}, -inf)",
        "a": "exp2(prev(m) - m)",
        "p": "exp2(s - m)",
        "lse": "m * 0.693147181 + log(l)",
    },
    "scaled twice": {"a": f"exp2((prev(m) - m) * {LOG2_E})", "p": f"exp2(s * {LOG2_E} - m * {LOG2_E})"},
    "added mask": {"s": "raw * scale + where(is_key, 0, -inf)"},
    "finite mask": {"lowest": "-1e30", "s": "where(is_key, raw / (1 / scale), -1e30)"},
    "mask first": {"s": "where(is_key, raw, -inf) * abs(scale)"},
    "guarded": {"shift": "where(m == -inf, 0, m)"},
    "constant": {"s": "where(is_key, raw * 0.125, -inf)"},
}


def kernel(spelling, **more):
    return KERNEL.format(**USUAL | SPELLINGS[spelling] | more)


def attend(check, normal, text, scale, keys):
    q, k, v = normal("bf16", 70, 64), normal("bf16", keys, 64), normal("bf16", keys, 64)
    scores = q.astype(np.float64) @ k.T * scale
    most = scores.max(1, keepdims=True)
    weights = np.exp(scores - most)
    total = weights.sum(1, keepdims=True)
    expected = {"O": weights / total @ v, "LSE": (most + np.log(total))[:, 0]}
    check(text, f"SK={keys} scale={scale}", {"Q": q, "K": k, "V": v}, 2 * BF16, **expected)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.quick_cases(3)
def test_each_spelling_is_right(check, normal, spelling):
    attend(check, normal, kernel(spelling), 0.125, 192 if spelling == "no mask" else 200)


@pytest.mark.parametrize("scale", [-0.25, 0, 1e-9, 3e7])
@pytest.mark.parametrize("spelling", ["usual", pytest.param("no mask", marks=slow)])
@pytest.mark.quick_cases(2)
def test_a_scale_that_cannot_move_stays_with_the_scores(check, normal, spelling, scale):
    attend(check, normal, kernel(spelling), scale, 192 if spelling == "no mask" else 200)


def test_a_row_with_no_key_is_still_known_by_its_maximum(check):
    text = kernel("finite mask", s="where(j * BN + cols(BN) < 0 * SK, raw * scale, -1e30)", lse="m == -1e30")
    check(text, "scale=0.37", {}, 0, LSE=np.ones(70))


def random_spelling(rng):
    """Its lines need not make attention. `run` compares them with their own sequential meaning."""
    scale = rng.choice(
        ["* scale", "* 0.2", "/ 8", "* scale * 1.5", "/ (1 / scale)", "* -0.1", "* (scale * (i + 1))"]
    )
    lowest, hidden = (rng.choice(["-inf", "-1e30", "-50000.0"]) for _ in range(2))
    key = rng.choice(
        ["is_key", "(is_key and j * BN + cols(BN) <= i * BM + rows(BM))", "(is_key and raw > -30)"]
    )
    masks = [
        "where({k}, raw {c}, {h})",
        "where(not {k}, {h}, raw {c})",
        "raw {c} + where({k}, 0, {h})",
        "raw {c}",
    ]
    masks += ["where({k}, raw, -1e30) * abs(scale)", "where({k}, where(j > 0, raw {c}, -2.0), {h})"]
    shifts = ["m", "where(m == -inf, 0, m)", "max(m, -1e30)", "where(m > -1e4, m, 0)", "m + 1"]
    powers = [
        "exp({0} - shift)",
        "exp2({0} - shift)",
        "exp2(({0} - shift) * 1.5)",
        "exp2({0} * 2 - shift * 2)",
    ]
    power = rng.choice(powers)
    return {
        "lowest": lowest,
        "s": rng.choice(masks).format(k=key, c=scale, h=hidden),
        "shift": rng.choice(shifts),
        "a": power.format("prev(m)"),
        "p": power.format("s") + rng.choice(["", "", "", " * sigmoid(s)"]),
        "lse": rng.choice(["m + log(l)", "m", "l", "where(m > 0, m * 2, -m)", "log(l) * 0"]),
    }


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.quick_cases(2)
def test_a_random_spelling_keeps_its_meaning(twillc, machine, seed):
    rng = random.Random(seed)
    text = "name: kernel" + KERNEL.format(**random_spelling(rng))
    scale = rng.choice([0.125, 0.125, 0.3, -0.125, 1e-8])
    twillc("run", "-", f"--machine={machine}", f"-Dscale={scale}", "--draws=normal", stdin=text)


@pytest.fixture
def interval(twillc):
    def of(text):
        options = ["-DD=128", "-DBM=128", "-DBN=128", "--emit=json"]
        return json.loads(twillc("-", *options, stdin="name: kernel" + text).stdout)["ii"]

    return of


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_is_as_fast_as_one_that_scales_last(interval, spelling):
    last = {"s": "where(is_key, raw, -inf)", "a": "exp((prev(m) - m) * scale)", "p": "exp((s - m) * scale)"}
    assert interval(kernel(spelling)) <= 1.02 * interval(kernel("usual", **last, lse="m * scale + log(l)"))
