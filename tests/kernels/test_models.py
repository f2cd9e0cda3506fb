"""The examples in folders, each at ragged sizes against its formula in NumPy."""

import numpy as np
import pytest
from formulas import BF16, F16, F32, attention, philox_uniform, rounded, softmax

slow = pytest.mark.slow


def rms_normed(x, gain):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-5) * gain


def test_gemm_int8_is_exact(check, rng):
    a, b = rng.integers(-128, 128, (130, 400)), rng.integers(-128, 128, (260, 400))
    check("gemm_int8", "M=130 N=260 K=400", {"A": a, "B": b}, 0, C=a @ b.T)


def test_gemm_tf32_keeps_ten_bits(check, normal):
    a, b = normal("f32", 130, 72), normal("f32", 260, 72)
    cut_a, cut_b = ((x.astype("f4").view("u4") & 0xFFFFE000).view("f4").astype("f8") for x in (a, b))
    check("gemm_tf32", "M=130 N=260 K=72", {"A": a, "B": b}, F32, C=cut_a @ cut_b.T)


def test_gemm_fp8_mixed(check, normal):
    a, b = normal("e5m2", 130, 304), normal("e4m3", 264, 304)
    check("gemm_fp8_mixed", "M=130 N=264 K=304", {"A": a, "B": b}, BF16, C=a @ b.T)


def test_gemm_fp8_quantised_output(check, normal):
    a, b, ones = normal("e4m3", 140, 256), normal("e4m3", 128, 256), np.ones((2, 140))
    c = a @ b.T / 2
    scale = np.exp2(np.ceil(np.log2(np.abs(c).max(1) / 448)))
    inputs = {"A": a, "B": b, "SA": ones / 2, "SB": np.ones((1, 2))}
    check("gemm_fp8_quantised_output", "M=140 N=128 K=256", inputs, 0.1, C=c / scale[:, None], SC=scale[None])


def test_gemm_mxfp8(check, normal, rng):
    a, b = normal("e4m3", 130, 512), normal("e4m3", 264, 512)
    sa, sb = (np.exp2(rng.integers(-6, 6, (rows, 16))) for rows in (130, 264))
    c = (a * sa.repeat(32, 1)) @ (b * sb.repeat(32, 1)).T
    check("gemm_mxfp8", "M=130 N=264 K=512", {"A": a, "B": b, "SA": sa, "SB": sb}, BF16, C=c)


def test_gemm_nvfp4(check, normal, rng):
    a, b = (rounded(3 * rng.standard_normal((rows, 512)), "e2m1") for rows in (130, 264))
    sa, sb = np.abs(normal("e4m3", 130, 32)), np.abs(normal("e4m3", 264, 32))
    c = (a * sa.repeat(16, 1)) @ (b * sb.repeat(16, 1)).T
    check("gemm_nvfp4", "M=130 N=264 K=512", {"A": a, "B": b, "SA": sa, "SB": sb}, BF16, C=c)


@pytest.mark.parametrize("options", ["", pytest.param("--split=2", marks=slow)])
def test_attention_gathered_keys(check, normal, rng, options):
    q, kv = normal("bf16", 2, 20, 192), normal("bf16", 300, 192)
    index = np.stack([rng.permutation(300)[:150] for _ in range(2)])
    index[0, 40:], index[1, ::3] = -1, -1
    o = np.stack(
        [attention(q[t], kv[keys], kv[keys, :128], 1 / 24) for t, keys in enumerate(i[i >= 0] for i in index)]
    )
    check(
        "attention_gathered_keys",
        f"H=20 S=300 TOPK=150 DV=128 {options}",
        {"IDX": index, "Q": q, "KV": kv},
        BF16,
        O=o,
    )


def test_decode_combine(check, normal):
    parts, lse = normal("f32", 7, 5, 128), 3 * normal("f32", 7, 5)
    check(
        "decode_combine",
        "R=7",
        {"OP": parts, "LP": lse},
        BF16,
        O=np.einsum("rs,rsd->rd", softmax(lse), parts),
    )


@pytest.mark.parametrize("name", ["qkv_rope", "qkv_rope_interleaved"])
def test_qkv_rope(check, normal, rng, name):
    x, gain, w = normal("bf16", 140, 136), normal("bf16", 136), normal("bf16", 512, 136)
    angles, position = rng.uniform(0, 7, (140, 64)), np.arange(140)
    inputs = {"X": x, "GAIN": gain, "W": w, "COS": np.cos(angles), "SIN": np.sin(angles)}
    first, second = np.s_[..., 0::2], np.s_[..., 1::2]
    if name == "qkv_rope":
        inputs["POS"] = position = rng.integers(0, 140, 140)
        first, second = np.s_[..., :64], np.s_[..., 64:]
    y = (rms_normed(x, gain) @ w.T).reshape(140, 4, 128)
    turned, rotated = (y[first] + 1j * y[second]) * np.exp(1j * angles[position, None]), np.empty_like(y)
    rotated[first], rotated[second] = turned.real, turned.imag
    check(name, "M=140 K=136", inputs, BF16, Q=rotated[:, :2], KO=rotated[:, 2:3], VO=y[:, 3:])


@pytest.mark.parametrize("options", ["", "--split=3"])
def test_projection_in_place(check, normal, options):
    a, w, h = normal("bf16", 140, 200), normal("bf16", 264, 200), 8 * normal("bf16", 140, 264)
    check(
        "projection_in_place", f"M=140 N=264 K=200 {options}", {"A": a, "W": w, "H": h}, BF16, H=h + a @ w.T
    )


@pytest.mark.parametrize(("kind", "width"), [("bf16", 4096), ("f16", 576), ("f32", 100)])
def test_rmsnorm(check, normal, kind, width):
    x, gain = normal(kind, 5, width), normal(kind, width)
    check("rmsnorm", f"T={kind} M=5 N={width}", {"X": x, "G": gain}, BF16, Y=rms_normed(x, gain))


@pytest.mark.parametrize("rows", [1, pytest.param(8, marks=slow)])
def test_layernorm(check, normal, rows):
    x, gain, bias = normal("bf16", 11, 768), normal("bf16", 768), normal("bf16", 768)
    mean, rstd = x.mean(1), 1 / np.sqrt(x.var(1) + 1e-5)
    y = (x - mean[:, None]) * rstd[:, None] * gain + bias
    check(
        "layernorm", f"BM={rows} M=11 N=768", {"X": x, "G": gain, "B": bias}, BF16, Y=y, MEAN=mean, RSTD=rstd
    )


def test_add_rmsnorm(check, normal):
    x, residual, gain = normal("bf16", 5, 576), normal("bf16", 5, 576), normal("bf16", 576)
    inputs = {"X": x, "R": residual, "G": gain}
    check("add_rmsnorm", "BM=4 M=5 N=576", inputs, BF16, R=x + residual, Y=rms_normed(x + residual, gain))


@pytest.mark.parametrize("words", [3000, pytest.param(50257, marks=slow)])
def test_cross_entropy(check, normal, words):
    x, target = 4 * normal("bf16", 3, words), np.array([0, words - 1, 1234])
    is_target = np.arange(words) == target[:, None]
    loss, gradient = -np.log(softmax(x)[is_target]), softmax(x) - is_target
    check("cross_entropy", f"M=3 N={words}", {"X": x, "TARGET": target}, BF16, LOSS=loss, X=gradient)


@pytest.mark.parametrize("options", ["", "BM=1 BN=1024 --split=2"])
def test_softmax(check, normal, options):
    x = 4 * normal("bf16", 5, 2504)
    check("softmax", f"M=5 N=2504 {options}", {"X": x}, BF16, Y=softmax(x))


def test_adamw(check, normal):
    g, p, m, v = normal("bf16", 5003), normal("f32", 5003), normal("f32", 5003), normal("f32", 5003) ** 2
    new_m, new_v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    new_p = p * (1 - 0.5 * 0.01) - 0.5 * new_m / 0.1 / (np.sqrt(new_v / 0.001) + 1e-8)
    check("adamw", "N=5003 rate=0.5", {"G": g, "P": p, "M": m, "V": v}, F32, P=new_p, M=new_m, V=new_v)


def test_rmsnorm_backward(check, normal):
    x, dy, g = normal("bf16", 11, 2104), normal("bf16", 11, 2104), normal("bf16", 2104)
    r = 1 / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5)
    dx = r * (dy * g - x * r * r * (dy * g * x).mean(1, keepdims=True))
    inputs = {"X": x, "DY": dy, "G": g}
    check("rmsnorm_backward", "M=11 N=2104", inputs, BF16, DX=dx, DG=(dy * x * r).sum(0))


@slow
def test_attention_dropout(check, normal):
    q, k, v = normal("f16", 1, 2, 70, 64), normal("f16", 1, 2, 100, 64), normal("f16", 1, 2, 100, 64)
    keep = philox_uniform(7, np.arange(2 * 70 * 100)).reshape(1, 2, 70, 100) >= np.float32(0.1)
    o = softmax(q @ k.swapaxes(2, 3) / 8) * keep / 0.9 @ v
    check("attention_dropout", "H=2 SQ=70 SK=100 D=64 scale=0.125", {"Q": q, "K": k, "V": v}, F16, O=o)


def test_mamba2(check, normal, rng):
    x, b, c, state = (
        normal("bf16", 150, 2, 64),
        normal("bf16", 150, 128),
        normal("bf16", 150, 128),
        normal("f32", 2, 128, 64),
    )
    dt, a = rng.uniform(0.01, 0.2, (2, 150)), np.array([-0.5, -1.5])
    inputs, y = {"X": x, "DT": dt, "A": a, "BB": b, "CC": c, "H0": state}, np.empty_like(x)
    for t in range(150):
        state = state * np.exp(dt[:, t] * a)[:, None, None] + np.einsum("n,hp,h->hnp", b[t], x[t], dt[:, t])
        y[t] = c[t] @ state
    check("mamba2", "S=150", inputs, 2 * BF16, Y=y, HT=state)


@slow
def test_gated_delta_rule(check, normal, rng, machine):
    q, k, v = normal("bf16", 150, 1, 128), normal("bf16", 150, 1, 128), normal("bf16", 150, 1, 128)
    k = rounded(k / np.linalg.norm(k, axis=-1, keepdims=True), "bf16")
    g, beta = rng.uniform(-0.1, 0, (1, 150)), rng.uniform(0, 1, (1, 150))
    state, o = np.zeros((128, 128)), np.empty_like(v)
    for t in range(150):
        state = state * np.exp(g[0, t])
        state = state + np.outer(k[t, 0], beta[0, t] * (v[t, 0] - k[t, 0] @ state))
        o[t, 0] = q[t, 0] @ state
    chunk = 32 if machine == "b200" else 64  # Blackwell has no room for the larger one
    check(
        "gated_delta_rule", f"S=150 C={chunk}", {"Q": q, "K": k, "V": v, "G": g, "BETA": beta}, 2 * BF16, O=o
    )


def test_a_layer_of_experts(check, normal):
    """Each kernel takes what the one before it gave."""
    x, gate = normal("bf16", 150, 72), normal("bf16", 4, 72) / 8
    up, down = normal("bf16", 4, 2, 136, 72) / 8, normal("bf16", 4, 72, 136) / 8
    logits = x @ gate.T
    choice = np.argsort(-logits, axis=1, kind="stable")[:, :2]
    share = softmax(np.take_along_axis(logits, choice, 1))
    routed = check("router", "T=150 K=72 E=4", {"X": x, "GATE": gate}, F32, CHOICE=choice, SHARE=share)

    token, weight, hidden, y = (
        np.zeros((4, 150), int),
        np.zeros((4, 150)),
        np.zeros((4, 150, 136)),
        np.zeros_like(x),
    )
    for e in range(4):
        rows, places = np.nonzero(choice == e)
        token[e, : len(rows)], weight[e, : len(rows)] = rows, share[rows, places]
        g, u = x[rows] @ up[e, 0].T, x[rows] @ up[e, 1].T
        hidden[e, : len(rows)] = h = g / (1 + np.exp(-g)) * u
        y[rows] += share[rows, places, None] * (h @ down[e].T)
    lists = check(
        "dispatch", "T=150 E=4", routed, F32, TOKEN=token, WEIGHT=weight, COUNT=np.bincount(choice.ravel())
    )
    inputs = {"COUNT": lists["COUNT"], "TOKEN": lists["TOKEN"], "X": x, "W": up}
    first = check("moe_up", "T=150 E=4 I=136 K=72", inputs, BF16, H=hidden)
    check("moe_down", "T=150 E=4 I=136 N=72", lists | first | {"W": down}, BF16, Y=y)
