"""Each attention kernel against its closed formula: at ragged sizes, and at unusual scales and heads."""

from dataclasses import dataclass

import numpy as np
import pytest
from formulas import BF16, F16, FP8, attention, logsumexp, softmax, transposed


@dataclass
class Problem:
    """What a test varies. Each function below runs one kernel on it."""

    check: object
    normal: object
    head: int | None = None
    given_scale: float | None = None
    hidden: int = 0  # how many of the first keys score -inf

    def head_size(self, usual):
        return self.head or usual

    def scale(self, width):
        return width**-0.5 if self.given_scale is None else self.given_scale

    def hide(self, queries, first_keys):
        if self.hidden:
            queries[..., -1] = 1
            first_keys[..., -1] = -np.inf

    def qkv(self, kind, heads, queries, keys, width):
        q, k, v = (self.normal(kind, 1, heads, length, width) for length in (queries, keys, keys))
        self.hide(q, k[:, :, : self.hidden])
        return q, k, v

    def run(self, name, defines, inputs, allowed, **expected):
        if self.given_scale is not None:
            defines += f" scale={self.given_scale}"
        self.check(name, defines, inputs, allowed, **expected)


def plain(problem):
    d = problem.head_size(128)
    q, k, v = problem.qkv("f16", 2, 131, 270, d)
    o = attention(q, k, v, problem.scale(d))
    problem.run("attention", f"D={d} SQ=131 SK=270", {"Q": q, "K": k, "V": v}, F16, O=o)


def forward(problem):
    d = problem.head_size(128)
    q, k, v = problem.qkv("f16", 1, 70, 270, d)
    logits = problem.scale(d) * q @ transposed(k)
    expected = {"O": softmax(logits) @ v, "LSE": logsumexp(logits)}
    problem.run("attention_forward", f"D={d} H=1 SQ=70 SK=270", {"Q": q, "K": k, "V": v}, F16, **expected)


def backward(problem):
    d = problem.head_size(128)
    q, k, v = problem.qkv("f16", 1, 150, 131, d)
    do, scale = problem.normal("f16", *q.shape), problem.scale(d)
    logits = scale * q @ transposed(k)
    p = softmax(logits)
    delta = np.sum(do * (p @ v), axis=-1)
    ds = p * (do @ transposed(v) - delta[..., None])
    inputs = {"Q": q, "K": k, "V": v, "DO": do, "LSE": logsumexp(logits), "DELTA": delta}
    gradients = {"DQ": scale * ds @ k, "DK": scale * transposed(ds) @ q, "DV": transposed(p) @ do}
    problem.run("attention_backward", f"D={d} SQ=150 SK=131", inputs, F16, **gradients)


def causal(problem):
    d = problem.head_size(128)
    q, k, v = (
        problem.normal("bf16", 1, length, heads, d) for length, heads in [(270, 2), (200, 1), (200, 1)]
    )
    problem.hide(q, k[:, : problem.hidden])
    back = np.arange(270)[:, None] - 70 - np.arange(200)
    scores = problem.scale(d) * np.einsum("bqhd,bkd->bhqk", q, k[:, :, 0])
    logits = np.where((back >= 0) & (back < 60), scores, -np.inf)
    expected = {"O": (softmax(logits) @ v[:, :, 0]).swapaxes(1, 2), "LSE": logsumexp(logits)}
    inputs = {"Q": q, "K": k, "V": v}
    problem.run("attention_causal", f"D={d} SQ=270 SK=200 WINDOW=60", inputs, BF16, **expected)


def packed(problem):
    d = problem.head_size(64)
    start = np.array([0, 140, 140, 141, 200])
    q, k, v = (problem.normal("f16", 200, 1, d) for _ in range(3))
    problem.hide(q, k[: problem.hidden])
    parts = [slice(start[b], start[b + 1]) for b in range(4)]
    o = np.concatenate([attention(q[part, 0], k[part, 0], v[part, 0], problem.scale(d)) for part in parts])
    inputs = {"START": start, "Q": q, "K": k, "V": v}
    problem.run("attention_packed", f"D={d} TOTAL=200 LONGEST=140", inputs, F16, O=o[:, None])


def softcap(problem):
    d = problem.head_size(128)
    q, k, v = problem.qkv("bf16", 1, 131, 270, d)
    o = softmax(1.5 * np.tanh(problem.scale(d) * q @ transposed(k) / 1.5)) @ v
    problem.run("attention_softcap", f"D={d} H=1 SQ=131 SK=270 cap=1.5", {"Q": q, "K": k, "V": v}, BF16, O=o)


def alibi(problem):
    d = problem.head_size(64)
    q, k, v = problem.qkv("f16", 3, 150, 150, d)
    back = np.arange(150)[:, None] - np.arange(150)
    slopes = np.exp2(-8 * np.arange(1, 4) / 3)[:, None, None]
    o = attention(q, k, v, problem.scale(d), np.where(back >= 0, -slopes * back, -np.inf))
    problem.run("attention_alibi", f"D={d} H=3 S=150", {"Q": q, "K": k, "V": v}, F16, O=o)


def bias(problem):
    d = problem.head_size(64)
    q, k, v = (problem.normal("f16", 1, 2, length, d) for length in (131, 150, 150))
    added = problem.normal("f16", 2, 131, 150)
    added[..., : problem.hidden] = -np.inf
    if problem.hidden:
        added[1, 5] = -np.inf  # a query that sees no key
    o = attention(q, k, v, problem.scale(d), added)
    problem.run("attention_bias", f"D={d} SQ=131 SK=150", {"Q": q, "K": k, "V": v, "BIAS": added}, F16, O=o)


def sinks(problem):
    dk, dv = problem.head_size(192), problem.head_size(128)
    q, k, _ = problem.qkv("bf16", 2, 70, 150, dk)
    v = problem.normal("bf16", 1, 2, 150, dv)
    sink = np.array([6.0, -np.inf if problem.hidden else -1.0])
    weights = np.exp(problem.scale(dk) * q @ transposed(k))
    o = weights @ v / (weights.sum(axis=-1, keepdims=True) + np.exp(sink)[:, None, None])
    inputs = {"Q": q, "K": k, "V": v, "SINK": sink}
    problem.run("attention_sinks", f"DK={dk} DV={dv} SQ=70 SK=150", inputs, BF16, O=o)


def paged(problem):
    d = problem.head_size(128)
    length, table = np.array([150, 0, 64]), np.array([[4, 0, 2], [-1, -1, -1], [1, -1, -1]])
    q = problem.normal("f16", 3, 2, 5, d)
    k, v = problem.normal("f16", 5, 64, 2, d), problem.normal("f16", 5, 64, 2, d)
    k[3] = v[3] = k[2, 22:] = v[2, 22:] = np.nan
    problem.hide(q, k[4])

    def gathered(cache, b):
        return cache[table[b]].reshape(-1, 2, d)[: length[b]].swapaxes(0, 1)

    o = np.stack([attention(q[b], gathered(k, b), gathered(v, b), problem.scale(d)) for b in range(3)])
    inputs = {"LENGTH": length, "TABLE": table, "Q": q, "K": k, "V": v}
    problem.run("attention_paged", f"D={d} G=5 PAGES=5 MOST_PAGES=3", inputs, F16, O=o)


def fp8(problem):
    d = problem.head_size(128)
    q, k, v = problem.qkv("e4m3", 1, 131, 270, d)
    o = attention(q * 0.5, k * 1.5, v * 3, problem.scale(d))
    inputs = {"Q": q, "K": k, "V": v, "DESCALE": np.array([[0.5, 1.5, 3]])}
    problem.run("attention_fp8", f"D={d} H=1 SQ=131 SK=270", inputs, FP8, O=o)


def mla(problem):
    dv = problem.head_size(512)
    length = np.array([140, 20])
    q, cache = problem.normal("bf16", 2, 40, dv + 64), problem.normal("bf16", 2, 150, dv + 64)
    cache[1, 20:] = np.nan
    problem.hide(q, cache[0, : problem.hidden])
    scale = problem.scale(dv + 64)
    o = np.stack([attention(q[b], cache[b, :n], cache[b, :n, :dv], scale) for b, n in enumerate(length)])
    problem.run("mla_decode", f"DV={dv} H=40 S=150", {"LENGTH": length, "Q": q, "CACHE": cache}, BF16, O=o)


KERNELS = [plain, forward, backward, causal, packed, softcap, alibi, bias, sinks, paged, fp8, mla]


def kernels(quick, without=()):
    """As parameters; all but the quick ones are slow."""
    return [
        pytest.param(kernel, marks=() if kernel in quick else pytest.mark.slow, id=kernel.__name__)
        for kernel in KERNELS
        if kernel not in without
    ]


@pytest.mark.parametrize("kernel", kernels(quick=KERNELS))
@pytest.mark.quick_cases(3)
def test_at_ragged_sizes(check, normal, kernel):
    kernel(Problem(check, normal))


@pytest.mark.parametrize("scale", [0, -0.25])
@pytest.mark.parametrize("kernel", kernels(quick=[plain]))
def test_a_scale_of_zero_or_less(check, normal, kernel, scale):
    kernel(Problem(check, normal, given_scale=scale))


# e4m3 has no infinity, and PyTorch's gradients are NaN for an infinite key.
@pytest.mark.parametrize("kernel", kernels(quick=[plain, bias], without=[fp8, backward]))
def test_first_blocks_of_keys_that_all_score_minus_infinity(check, normal, kernel):
    kernel(Problem(check, normal, hidden=130))


@pytest.mark.ci
def test_the_default_scale_follows_the_head_size(check, normal):
    plain(Problem(check, normal, head=32))
