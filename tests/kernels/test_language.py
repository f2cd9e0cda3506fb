"""Single forms of the language against NumPy: access, loops, types and functions."""

import numpy as np
import pytest
from formulas import BF16, F16, F32, philox_uniform, rounded


def test_functions_of_floats_and_bits(check, normal, rng):
    text = """
        tensors:
          X: {type: f32, shape: [24, 40], tile: [24, 40]}
          A: {type: i32, shape: [24, 40], tile: [24, 40]}
          F: {type: f32, shape: [6, 24, 40], tile: [24, 40]}
          I: {type: i32, shape: [3, 24, 40], tile: [24, 40]}
        after:
          x: load(X[0, 0])
          a: load(A[0, 0])
          f0: store(F[0, 0, 0], cos(x))
          f1: store(F[1, 0, 0], floor(x))
          f2: store(F[2, 0, 0], ceil(x))
          f3: store(F[3, 0, 0], round(x))
          f4: store(F[4, 0, 0], log1p(abs(x) * 1e-9) * 1e9)
          f5: store(F[5, 0, 0], rand(-5, a))
          i0: store(I[0, 0, 0], a ^ 0x846CA68B | 6 & a)
          i1: store(I[1, 0, 0], a << (a & 15) << 3)
          i2: store(I[2, 0, 0], floor(a))
    """
    x, a = np.round(normal("f32", 24, 40) * 16) / 4, rng.integers(-(2**31), 2**31, (24, 40), dtype=np.int32)
    floats = np.stack([np.cos(x), np.floor(x), np.ceil(x), np.round(x), np.abs(x), philox_uniform(-5, a)])
    integers = np.stack([a ^ np.uint32(0x846CA68B).view(np.int32) | 6 & a, a << (a & 15) << 3, a])
    check(text, "", {"X": x, "A": a}, F32, F=floats, I=integers)


def test_log1p_is_right_in_relative_terms_on_both_sides_of_its_series(check):
    text = """
        tensors:
          X: {type: f32, shape: [8, 64], tile: [8, 64]}
          Y: {type: f32, shape: [8, 64], tile: [8, 64]}
        after:
          y: store(Y[0, 0], log1p(load(X[0, 0])))
    """
    x = np.concatenate([np.geomspace(1e-30, 1e30, 256), np.linspace(-0.99, 0.99, 256)])
    x = x.astype(np.float32).reshape(8, 64)
    wanted = np.log1p(x.astype(np.float64))
    np.testing.assert_allclose(check(text, "", {"X": x}, F32, Y=wanted)["Y"], wanted, rtol=2e-6)


def test_narrow_and_wide_types(check, rng):
    text = """
        tensors:
          X: {type: f32, shape: [8, 38], tile: [8, 38]}
          L: {type: i64, shape: [8, 38], tile: [8, 38]}
          B: {type: bool, shape: [8, 38], tile: [8, 38]}
          U: {type: u8, shape: [8, 38], tile: [8, 38]}
          I8: {type: i8, shape: [8, 38], tile: [8, 38]}
          U8: {type: u8, shape: [8, 38], tile: [8, 38]}
          ANY: {type: bool, shape: [8, 38], tile: [8, 38]}
          WIDE: {type: i64, shape: [8, 38], tile: [8, 38]}
          FOUR: {type: e2m1, shape: [8, 38], tile: [8, 38]}
          ODD: {type: e2m1, shape: [38, 10], tile: [38, 8]}
          POWER: {type: e8m0, shape: [8, 38], tile: [8, 38]}
        after:
          x: load(X[0, 0])
          i8s: store(I8[0, 0], x * 40)
          u8s: store(U8[0, 0], load(U[0, 0]) * 2 - 100)
          any: store(ANY[0, 0], x)
          wide: store(WIDE[0, 0], where(load(B[0, 0]), load(L[0, 0]) >> 1, -3))
          four: store(FOUR[0, 0], x)
          odd: store(ODD[0, 1], x.T)
          power: store(POWER[0, 0], abs(x))
    """
    x = rng.integers(-30, 30, (8, 38)) / 4
    wide, flags, u = (
        rng.integers(-(2**33), 2**33, (8, 38)),
        rng.random((8, 38)) < 0.7,
        rng.integers(0, 256, (8, 38)),
    )
    expected = {
        "I8": np.clip(x * 40, -128, 127).astype(int),
        "U8": np.clip(u * 2 - 100, 0, 255),
        "ANY": (x != 0).astype(int),
        "WIDE": np.where(flags, np.clip(wide, -(2**31), 2**31 - 1) >> 1, -3),
        "FOUR": rounded(x, "e2m1"),
        "ODD": np.pad(rounded(x.T, "e2m1"), ((0, 0), (1, 1))),
        "POWER": np.exp2(np.ceil(np.log2(np.maximum(np.abs(x), 2.0**-127)))),
    }
    check(text, "", {"X": x, "L": wide, "B": flags, "U": u}, 0, **expected)


def test_scans_steps_and_the_largest(check, rng):
    text = """
        tensors:
          X: {type: i32, shape: [70, 100], tile: [70, 100]}
          ALONG: {type: i32, shape: [70, 100], tile: [70, 100]}
          DOWN: {type: f32, shape: [70, 12], tile: [70, 12]}
          STEPS: {type: i32, shape: [23, 40], tile: [23, 40]}
          TOP: {type: i32, shape: [2, 70, 3], tile: [70, 3]}
        after:
          x: load(X[0, 0])
          along: store(ALONG[0, 0], rowcumsum(x))
          down: store(DOWN[0, 0], colcumsum(x[:, :12] / 2))
          steps: store(STEPS[0, 0], interleave(x[1::3, ::5], (x + 1)[68:0:-3, :-21:-1]))
          top: store(TOP[0, 0, 0], rowtopk(x, 3))
          where: store(TOP[1, 0, 0], rowargtopk(x, 3))
    """
    x = rng.integers(-40, 40, (70, 100))
    order = np.argsort(-x, axis=1, kind="stable")[:, :3]
    steps = np.stack([x[1::3, ::5], (x + 1)[68:0:-3, :-21:-1]], -1).reshape(23, 40)
    top = np.stack([np.take_along_axis(x, order, 1), order])
    check(text, "", {"X": x}, 0, ALONG=x.cumsum(1), DOWN=x[:, :12].cumsum(0) / 2, STEPS=steps, TOP=top)


@pytest.mark.parametrize("cols", [2, 22, 128])
def test_pairs_of_columns_are_turned_in_every_trip(check, rng, cols):
    text = """
        params: {N: 2}
        tensors:
          X: {type: i32, shape: [70, N], tile: [70, N]}
          C: {type: i32, shape: [3, 70, N // 2], tile: [70, N // 2]}
          Y: {type: i32, shape: [2, 70, N], tile: [70, N]}
        loop:
          index: t
          to: 3
          init: {x: "load(X[0, 0])", y: "load(X[0, 0])"}
          ops:
            c: load(C[t, 0, 0])
            x: interleave(prev(x)[:, 1::2] * c + cols(N // 2), prev(x)[:, 0::2] - rows(70))
            y: interleave(prev(y)[:, 1::2], prev(y)[:, 0::2])
        after:
          turned: store(Y[0, 0, 0], x)
          swapped: store(Y[1, 0, 0], y)
    """
    first, c = rng.integers(-40, 40, (70, cols)), rng.integers(-9, 9, (3, 70, cols // 2))
    x = first
    for t in range(3):
        parts = [x[:, 1::2] * c[t] + np.arange(cols // 2), x[:, 0::2] - np.arange(70)[:, None]]
        x = np.stack(parts, -1).reshape(70, cols)
    check(text, f"N={cols}", {"X": first, "C": c}, 0, Y=np.stack([x, first[:, np.arange(cols) ^ 1]]))


def test_a_carried_tile_moves_to_the_right(check, rng):
    text = """
        tensors:
          X: {type: i32, shape: [64, 64], tile: [64, 64]}
          Y: {type: i32, shape: [64, 64], tile: [64, 64]}
        loop:
          index: t
          to: 3
          init: {x: "load(X[0, 0])"}
          ops:
            x: hcat(prev(x)[:, 48:], prev(x)[:, :48] + 1)
        after:
          out: store(Y[0, 0], x)
    """
    x = rng.integers(-40, 40, (64, 64))
    check(text, "", {"X": x}, 0, Y=np.roll(x + 3 - (np.arange(64) >= 16), 48, 1))


@pytest.mark.parametrize(("kind", "side"), [("f32", 24), pytest.param("f16", 64, marks=pytest.mark.slow)])
def test_inv_tril_where_a_series_would_overflow(check, normal, kind, side):
    text = """
        params: {T: f32, N: 8}
        tensors:
          A: {type: T, shape: [N, N], tile: [N, N]}
          I: {type: f32, shape: [N, N], tile: [N, N]}
        after:
          out: store(I[0, 0], inv_tril(load(A[0, 0])))
    """
    a = rounded(0.9 + normal(kind, side, side) / 32, kind)
    check(text, f"T={kind} N={side}", {"A": a}, 10 * F16, I=np.linalg.inv(np.eye(side) + np.tril(a, -1)))


@pytest.mark.parametrize("kind", ["i64", "i32", "i8"])
@pytest.mark.quick_cases(2)
def test_short_rows_that_are_not_aligned(check, rng, kind):
    text = """
        params: {T: i64}
        tensors:
          X: {type: T, shape: [64, 13], tile: [64, 16]}
          Y: {type: i32, shape: [64, 16], tile: [64, 16]}
        after:
          out: store(Y[0, 0], load(X[0, 0]) + 1)
    """
    x = rng.integers(-100, 100, (64, 13))
    check(text, f"T={kind}", {"X": x}, 0, Y=np.pad(x, ((0, 0), (0, 3))) + 1)


@pytest.mark.parametrize("inside, after", [("0", "y"), ("y / N", "0")])
def test_a_product_is_read_in_or_after_a_later_loop(check, normal, inside, after):
    text = """
        sizes: {N: 3}
        tensors:
          A: {type: f16, shape: [64, 64], tile: [64, 64]}
          X: {type: f32, shape: [N, 64, 64], tile: [64, 64]}
          EARLY: {type: f32, shape: [3, 64, 64], tile: [64, 64]}
          LATE: {type: f32, shape: [3, 64, 64], tile: [64, 64]}
        grid: {i: 3}
        loop:
          - index: t
            to: N
            init: {s: 0}
            ops: {s: "prev(s) + load(X[t, 0, 0])"}
            then:
              a: load(A[0, 0])
              y: mma(a, a.T, s * 2)
              early: store(EARLY[i, 0, 0], y)
          - index: u
            to: N
            init: {z: 0}
            ops: {z: "prev(z) + load(X[u, 0, 0]) + INSIDE"}
        after:
          late: store(LATE[i, 0, 0], AFTER + z)
    """.replace("INSIDE", inside).replace("AFTER", after)
    a, x = normal("f16", 64, 64), normal("f32", 3, 64, 64)
    y = np.tile(a @ a.T + 2 * x.sum(0), (3, 1, 1))
    check(text, "", {"A": a, "X": x}, F16, EARLY=y, LATE=y + x.sum(0))


def test_gathers_by_loaded_and_computed_indices(check, normal, rng):
    text = """
        tensors:
          TABLE: {type: i64, shape: [6]}
          K: {type: f16, shape: [9, 16, 2, 40], tile: [80, 1, 40]}
          BIAS: {type: f32, shape: [100]}
          PAGED: {type: f16, shape: [80, 40], tile: [80, 40]}
          BEST: {type: f32, shape: [80, 40], tile: [80, 40]}
        after:
          k: load(K[load(TABLE[rows(80) // 16]), rows(80) % 16, 1, 0])
          paged: store(PAGED[79 - rows(80), 0], k)
          best: store(BEST[0, 0], load(K[rowargmax(k) % 10, 3, 0, 0]) + load(BIAS[rows(80) - cols(40)]))
    """
    table, keys, bias = np.array([4, 2**40, 0, -1, 8, 3]), normal("f16", 9, 16, 2, 40), normal("f32", 100)
    padded, distance = np.concatenate([keys, np.zeros_like(keys[:1])]), np.arange(80)[:, None] - np.arange(40)
    k = padded[[4, 9, 0, 9, 8], :, 1].reshape(80, 40)
    best = padded[k.argmax(1) % 10, 3, 0] + np.where(distance >= 0, bias[distance], 0)
    check(text, "", {"TABLE": table, "K": keys, "BIAS": bias}, F32, PAGED=k[::-1], BEST=best)


@pytest.mark.parametrize("options", ["--completion=latest", "--offset=1"])
def test_an_update_sees_the_last_trips(check, normal, options):
    """Slots repeat, so a trip's load must wait for an earlier trip's store."""
    text = """
        sizes: {T: 7}
        tensors:
          SLOT: {type: i32, shape: [T], example: [0, 0, 1, 0, 2, 2, 1]}
          X: {type: f32, shape: [2, T, 128, 32], tile: [128, 32]}
          S: {type: f32, shape: [2, 3, 128, 32], tile: [128, 32]}
          HITS: {type: i32, shape: [2, 3]}
          CALLS: {type: i32, shape: [2], example: [6, 5]}
        grid: {b: 2}
        before:
          calls: load(CALLS[b])
          more: store(CALLS[b], calls + 1)
        loop:
          index: t
          to: calls
          ops:
            slot: load(SLOT[t])
            state: store(S[b, slot, 0, 0], load(S[b, slot, 0, 0]) / 2 + load(X[b, t, 0, 0]))
            hit: store(HITS[b, slot], load(HITS[b, slot]) * 2 + 1)
    """
    x, state, hits = normal("f32", 2, 7, 128, 32), normal("f32", 2, 3, 128, 32), np.ones((2, 3), int)
    inputs = {"X": x, "S": state.copy(), "HITS": hits.copy()}
    for b, trips in enumerate([6, 5]):
        for t, slot in enumerate([0, 0, 1, 0, 2, 2][:trips]):
            state[b, slot], hits[b, slot] = state[b, slot] / 2 + x[b, t], hits[b, slot] * 2 + 1
    check(text, options, inputs, F32, S=state, HITS=hits, CALLS=np.array([7, 6]))


@pytest.mark.parametrize("options", ["", "--split=4", "--split=19"])
def test_loops_in_a_list(check, normal, options):
    text = """
        sizes: {K: 200, R: 40}
        tensors:
          A: {type: f16, shape: [70, K], tile: [70, 32]}
          B: {type: f16, shape: [48, K], tile: [48, 32]}
          U: {type: f16, shape: [70, R], tile: [70, 16]}
          V: {type: f16, shape: [48, R], tile: [48, 16]}
          C: {type: f32, shape: [70, 48], tile: [70, 48]}
        loop:
          - index: k
            to: cdiv(K, 32)
            init: {acc: 3}
            ops:
              acc: mma(load(A[0, k * 32]), load(B[0, k * 32]).T, prev(acc))
            then:
              half: acc / 2
          - index: r
            to: cdiv(R, 16)
            init: {total: half}
            ops:
              total: mma(load(U[0, r * 16]), load(V[0, r * 16]).T, prev(total))
        after:
          out: store(C[0, 0], total + rowmax(acc))
    """
    a, b, u, v = normal("f16", 70, 200), normal("f16", 48, 200), normal("f16", 70, 40), normal("f16", 48, 40)
    acc = a @ b.T + 3
    check(
        text, options, {"A": a, "B": b, "U": u, "V": v}, F32, C=acc / 2 + u @ v.T + acc.max(1, keepdims=True)
    )


def test_scales_in_blocked_order(check, normal, rng):
    text = """
        sizes: {M: 200, K: 192}
        tensors:
          X: {type: e4m3, shape: [M, K], tile: [64, 64]}
          S: {type: e8m0, shape: [M, K // 32], tile: [64, 2], order: blocked}
          Y: {type: bf16, shape: [M, K], tile: [64, 64]}
          COPY: {type: e8m0, shape: [M, K // 32], tile: [64, 2], order: blocked}
        grid: {i: "cdiv(M, 64)", j: "cdiv(K, 64)"}
        after:
          s: load(S[i * 64, j * 2])
          out: store(Y[i * 64, j * 64], scaled(load(X[i * 64, j * 64]), s))
          copy: store(COPY[i * 64, j * 2], s)
    """
    x, scales = normal("e4m3", 200, 192), np.exp2(rng.integers(-9, 9, (200, 6)))
    padded = np.pad(scales, ((0, 56), (0, 2)), constant_values=2.0**-127)
    blocked = padded.reshape(2, 4, 32, 2, 4).transpose(0, 3, 2, 1, 4).reshape(2, 2, 512)
    check(text, "", {"X": x, "S": blocked}, BF16, Y=x * scales.repeat(32, 1), COPY=blocked)


def test_a_product_of_computed_integers(check, normal, rng):
    text = """
        tensors:
          X: {type: f32, shape: [40, 96], tile: [40, 48]}
          W: {type: u8, shape: [96, 24], tile: [48, 24]}
          C: {type: i32, shape: [40, 24], tile: [40, 24]}
        loop:
          index: k
          to: 2
          init: {acc: 0}
          ops:
            acc: mma(i8(round(load(X[0, k * 48]) * 64)), load(W[k * 48, 0]), prev(acc) * 2)
        after:
          out: store(C[0, 0], acc)
    """
    x, w = normal("f32", 40, 96), rng.integers(0, 256, (96, 24))
    q = np.clip(np.round(x * 64), -128, 127).astype(int)
    check(text, "", {"X": x, "W": w}, 0, C=2 * q[:, :48] @ w[:48] + q[:, 48:] @ w[48:])


HEAD = """name: k
sizes: {N: 4}
tensors:
  X: {type: f32, shape: [64, 16], tile: [8, 16]}
  Y: {type: f32, shape: [64, 16], tile: [8, 16]}
grid: {i: 2}
"""
LOOP = "loop:\n  index: t\n  to: N\n  init: {a: 0}\n  ops:\n"
AFTER = "after:\n  out: store(Y[i * 8, 0], a)\n"


@pytest.mark.parametrize(
    ("body", "options", "status", "message"),
    [
        (
            "after:\n  a: store(X[i * 8, 0], 1)\n  b: store(Y[i * 8, 0], load(X[N, 0]))",
            "",
            2,
            "after 'a' on line 8",
        ),
        (
            "after:\n  a: store(X[i * 8, 0], load(X[0, 0]))",
            "",
            1,
            "loaded by 'a' on line 8 in the work tile (i=1)",
        ),
        ("after:\n  a: store(Y[rows(8) // 2 + i * 8, 0], 1)", "", 1, "Y[0, 0] is stored twice"),
        (
            "after:\n  a: store(Y[i * 8, 0], load(X[cols(8), 0]))",
            "",
            2,
            "a column of [8, 1], not [1, 8]; is a .T missing?",
        ),
        ("after:\n  a: store(Y[i * 8, 0], cumprod(load(X[0, 0])))", "", 2, "there is no running product"),
        ("after:\n  a: store(Y[i * 8, 0], load(X[0, 0]))", "--split=2", 2, "has no loop to split"),
        (
            LOOP + "    a: prev(a) / 2 + load(X[t, 0])\n" + AFTER,
            "--split=2",
            2,
            "how to join left(a) and right(a)",
        ),
        (
            LOOP + "    a: prev(a) + load(X[t, 0])\n    b: add_to(Y[0, 0], a)\n",
            "--split=2",
            2,
            "depends on earlier trips",
        ),
        (
            LOOP + "    a: prev(a) + load(X[t, 0])\n  merge: {a: a + 1}\n" + AFTER,
            "",
            2,
            "write left(a) or right(a)",
        ),
        (
            LOOP + "    a: prev(a) + load(X[t, 0])\n  merge: {a: right(a)}\n" + AFTER,
            "--split=2",
            1,
            "wrong result",
        ),
    ],
)
def test_what_has_no_meaning_is_reported(twillc, body, options, status, message):
    assert message in twillc("run", "-", *options.split(), stdin=HEAD + body, status=status).stderr


@pytest.mark.parametrize("kind, width", [("u4", 8), ("u8", 4), ("i8", 12), ("i32", 3), ("i32", 35)])
@pytest.mark.parametrize("extra, shift", [(0, 0), (2, 0), (0, 2)])
def test_tiles_that_tma_cannot_reach_are_copied_in_words(check, rng, kind, width, extra, shift):
    """Rows may start before the tensor, end within a word, or start at none."""
    text = f"""
        sizes: {{R: 1, N: 1, SHIFT: 0}}
        tensors:
          X: {{type: {kind}, shape: [R, N], tile: [40, {width}]}}
          Y: {{type: i32, shape: [5, 40, {width}], tile: [40, {width}]}}
        loop:
          index: t
          to: 5
          ops:
            y: store(Y[t, 0, 0], load(X[0, t * {width} - SHIFT]))
    """
    cols = 4 * width + extra
    x = rng.integers(0, 16, (37, cols))
    padded = np.pad(x, ((0, 3), (shift, 5 * width - cols)))[:, : 5 * width]
    wanted = padded.reshape(40, 5, width).transpose(1, 0, 2)
    check(text, f"R=37 N={cols} SHIFT={shift}", {"X": x}, 0, Y=wanted)


COLUMN_TESTS = {
    "rows(64) >= cols(40)": lambda row, col, x: row >= col,
    "cols(40) // 4 == rows(64) // 2": lambda row, col, x: col // 4 == row // 2,
    "8 * rows(64) + cols(40) // 2 < 3 * rows(64) + 100": lambda row, col, x: 5 * row + col // 2 < 100,
    "cols(40) // 6 != rows(64) % 7": lambda row, col, x: col // 6 != row % 7,
    "load(X[0]).T > cols(40)": lambda row, col, x: x > col,
    "rows(64) + cols(40) <= load(X[0]).T": lambda row, col, x: row + col <= x,
}


def test_comparisons_with_columns_are_right_at_the_ends_of_the_integers(check, rng):
    x = np.concatenate([[-(2**31), 3 - 2**31, 2**31 - 1, -1], rng.integers(0, 100, 60)])
    bits = " + ".join(f"where({test}, {1 << n}, 0)" for n, test in enumerate(COLUMN_TESTS))
    text = f"""
        tensors:
          X: {{type: i32, shape: [64], tile: [64]}}
          Y: {{type: i32, shape: [64, 40], tile: [64, 40]}}
        after:
          out: store(Y[0, 0], {bits})
    """
    row, col = np.indices((64, 40))
    wanted = sum(holds(row, col, x[:, None]) << n for n, holds in enumerate(COLUMN_TESTS.values()))
    check(text, "", {"X": x}, 0, Y=wanted)
