"""Each kernel file, at ragged sizes, against its closed formula. `run` also checks the reference.

The kernels with a softmax over keys are in test_attention.py.
"""

import math

import numpy as np
from formulas import BF16, F16, F32, logsumexp, rounded, transposed


def test_gemm(check, normal):
    a, b = normal("bf16", 130, 200), normal("bf16", 261, 200)
    check("gemm", "M=130 N=261 K=200", {"A": a, "B": b}, BF16, C=a @ b.T)


def test_swiglu(check, normal):
    x, g, u = normal("bf16", 70, 131), normal("bf16", 131, 150) / 8, normal("bf16", 131, 150)
    y = x @ g / (1 + np.exp(-x @ g)) * (x @ u)
    check("swiglu", "M=70 N=150 K=131", {"X": x, "G": g, "U": u}, BF16, Y=y)


def test_gemm_fp8_blockwise(check, normal):
    a, b, sa, sb = (
        normal("e4m3", 131, 300),
        normal("e4m3", 140, 300),
        normal("f32", 3, 131),
        normal("f32", 2, 3),
    )
    c = (a * sa.T.repeat(128, 1)[:, :300]) @ (b * np.kron(sb, np.ones((128, 128)))[:140, :300]).T
    check("gemm_fp8_blockwise", "M=131 N=140 K=300", {"A": a, "B": b, "SA": sa, "SB": sb}, BF16, C=c)


def test_gemm_grouped(check, normal):
    start, x, w = np.array([0, 131, 131, 140]), normal("bf16", 140, 100), normal("bf16", 3, 72, 100)
    y = np.concatenate([x[start[g] : start[g + 1]] @ w[g].T for g in range(3)])
    check("gemm_grouped", "G=3 TOTAL=140 LONGEST=131 N=72 K=100", {"START": start, "X": x, "W": w}, BF16, Y=y)


def test_gemm_split_k(check, normal):
    a, b = normal("f16", 70, 420), normal("f16", 420, 131)
    check("gemm_split_k", "M=70 N=131 K=420 SPLITS=3", {"A": a, "B": b}, F32, C=a @ b)


def test_gemm_w4a16(check, normal, rng):
    x, scale = normal("f16", 33, 202), normal("f16", 2, 150)
    w, zero = rng.integers(0, 16, (150, 202)), rng.integers(0, 16, (2, 150))
    weights = (w - zero.T.repeat(128, 1)[:, :202]) * scale.T.repeat(128, 1)[:, :202]
    inputs = {"X": x, "W": w, "ZERO": zero, "SCALE": scale}
    check("gemm_w4a16", "M=33 N=150 K=202", inputs, F16, Y=x @ weights.T)


def test_gemm_w8a16(check, normal, rng):
    x, w = normal("bf16", 70, 150), rng.integers(-128, 128, (150, 131), dtype=np.int8)
    scale, bias = normal("f32", 131) / 1024, normal("bf16", 131)
    inputs = {"X": x, "W": w, "SCALE": scale, "BIAS": bias}
    check("gemm_w8a16", "M=70 N=131 K=150", inputs, BF16, Y=x @ (w * scale) + bias)


def test_gemm_rmsnorm(check, normal):
    x, gain, w = normal("bf16", 131, 150) * 4, normal("bf16", 150), normal("bf16", 70, 150)
    y = (x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + 1e-6) * gain) @ w.T
    check("gemm_rmsnorm", "M=131 N=70 K=150", {"X": x, "GAIN": gain, "W": w}, BF16, Y=y)


def test_conv2d(check, normal):
    x, f = normal("f16", 1, 2, 131, 70), normal("f16", 9, 40, 70)
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    y = sum(padded[:, t // 3 : t // 3 + 2, t % 3 : t % 3 + 131] @ f[t].T for t in range(9))
    check("conv2d", "N=1 H=2 W=131 C=70 K=40", {"X": x, "F": f}, F16, Y=np.maximum(y, 0))


def test_linear_cross_entropy(check, normal, rng):
    x, w, target = normal("bf16", 131, 150), normal("bf16", 270, 150) / 8, rng.integers(0, 270, 131)
    loss = logsumexp(x @ w.T) - (x @ w.T)[np.arange(131), target]
    inputs = {"X": x, "W": w, "TARGET": target}
    check("linear_cross_entropy", "TOKENS=131 VOCABULARY=270 D=150", inputs, F32, LOSS=loss)


def test_linear_cross_entropy_of_a_vocabulary_whose_first_block_is_banned(check, normal, rng):
    x, w, target = normal("bf16", 70, 72), normal("bf16", 200, 72) / 8, rng.integers(130, 200, 70)
    x[:, 0], w[:130, 0] = 1, -np.inf
    loss = logsumexp(x @ w[130:].T) - np.sum(x * w[target], axis=1)
    inputs = {"X": x, "W": w, "TARGET": target}
    check("linear_cross_entropy", "TOKENS=70 VOCABULARY=200 D=72", inputs, F32, LOSS=loss)


def test_layer_norm_statistics(check, normal):
    x = rounded(normal("f32", 70, 301) + 100 * normal("f32", 70, 1), "f16")
    rstd = 1 / np.sqrt(x.var(axis=1) + 1e-5)
    check("layer_norm_statistics", "M=70 N=301", {"X": x}, F32, MEAN=x.mean(axis=1), RSTD=rstd)


def test_linear_attention(check, normal):
    q, k, v = (normal("bf16", 2, 150, 128) for _ in range(3))
    check("linear_attention", "S=150", {"Q": q, "K": k, "V": v}, BF16, O=np.tril(q @ transposed(k)) @ v)


def test_every_elementwise_function(check, normal, rng):
    x, y = normal("f32", 20, 72), normal("f16", 20, 72)
    a, b = rng.integers(-(2**17), 2**17, (20, 72)), rng.integers(-9, 10, (20, 72))
    y[0] = 0
    positive, divisor = np.abs(x) + 0.25, np.where(b, b, 1)
    floats = [x * y - x - y, y / positive, np.minimum(x, y), np.maximum(x, b), np.exp(x), np.exp2(x)]
    floats += [
        np.log(positive),
        np.log2(positive),
        np.tanh(x),
        1 / (1 + np.exp(-x)),
        np.vectorize(math.erf)(x),
    ]
    floats += [
        np.sqrt(positive),
        positive**-0.5,
        np.where(b, x, -np.inf),
        rounded(x, "f16"),
        rounded(x, "bf16"),
    ]
    floats += [rounded(x * 256, "e4m3"), rounded(x, "e5m2"), a, a / 4]
    integers = [a * a - b - a, np.where(b, a // divisor, 0), a % divisor, np.where(b, -(-a // divisor), 0)]
    integers += [a >> (b & 15), np.minimum(a, b) + np.maximum(np.abs(b), 7), (x * 8).astype(int)]
    integers += [(x < y) + 2 * (x <= 0) + 4 * (a > b) + 8 * (b >= 0) + 16 * (b == 0) + 32 * (x != y)]
    integers += [((b != 0) & (x > 0)) + 2 * ((b != 0) | (y > 0)) + 4 * (b == 0) + 8 * ((x > -1) & (x <= y))]
    integers += [np.where(y, a // 7, a % -3)]
    inputs = {"X": x, "Y": y, "A": a, "B": b}
    check("elementwise", "", inputs, 5e-4, F=np.stack(floats), I=np.stack(integers).astype(np.int32))


def test_column_extremes(check, normal):
    x = np.float32(-100 - 50 * np.abs(normal("f32", 300, 100)))  # padding of 0 would win
    check("column_extremes", "M=300 N=100", {"X": x}, 0, HIGH=x.max(0), LOW=np.int32(-x).min(0))


def test_sine(check, normal):
    x = np.float32(normal("f32", 130, 64) * np.logspace(-1, 6, 64))  # up to a rotary embedding's angles
    check("sine", "M=130", {"X": x}, 2e-6, Y=np.sin(np.float64(x)))
