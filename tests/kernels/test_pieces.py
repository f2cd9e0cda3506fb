"""A wide load may be fetched in pieces of columns, each with a ring of its own."""

import json
import random

import pytest

PIECES = "--choose=loop.loads=pieces"
KERNEL = """
name: wide
sizes: {{M: 100, S: 150, W: {extent}, END: 131}}
tensors:
  ROWS: {{type: i32, shape: [S], tile: [64], example: {rows}}}
  Q: {{type: {kind}, shape: [M, {width}], tile: [64, {width}]}}
  X: {{type: {kind}, shape: [S, W], tile: [64, {width}]}}
  OUT: {{type: f32, shape: [M, {out}], tile: [64, {out}]}}
grid: {{i: "cdiv(M, 64)"}}
before:
  q: load(Q[i * 64, 0])
loop:
  index: j
  to: cdiv(S, 64)
  init: {{acc: 0}}
  ops:
    x: load(X[{row}, {column}])
    acc: {acc}
after:
  out: store(OUT[i * 64, 0], acc)
"""
ROWS = ["j * 64", "j * 64:END", "load(ROWS[j * 64]).T"]
# Each has the columns of its result.
PRODUCTS = {
    "mma(q, x.T, prev(acc))": 64,
    "mma(x, q.T, prev(acc))": 64,
    "mma(x, x.T) + prev(acc) * 0.5": 64,
    "mma(q, x.T) * rowmax(x[:, 224:288]) + prev(acc)": 64,
}
SECOND_PRODUCTS = {
    "mma(KIND(mma(q, x.T) / 16), x[:, 0:256], prev(acc))": 256,
    "mma(KIND(mma(q, x.T) / 16), x[:, 192:320], prev(acc))": 128,
}


def kernel(kind="f16", width=320, row=ROWS[0], column=0, shortfall=0, acc="mma(q, x.T, prev(acc))"):
    out = (PRODUCTS | SECOND_PRODUCTS)[acc]
    rows = [(37 * n) % 160 - 5 for n in range(150)]
    return KERNEL.format(
        **locals() | {"extent": column + width - shortfall, "acc": acc.replace("KIND", kind)}
    )


def random_kernel(seed):
    rng = random.Random(seed)
    kind = rng.choice(["f16", "bf16", "e4m3"])
    widths = [544, 576, 640] if kind == "e4m3" else [320, 344, 384, 528]
    products = PRODUCTS if kind == "e4m3" else PRODUCTS | SECOND_PRODUCTS
    place = rng.choice(ROWS), rng.choice([0, 0, 64]), rng.choice([0, 0, 16, 80])
    return kernel(kind, rng.choice(widths), *place, rng.choice(list(products)))


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.quick_cases(3)
def test_a_random_kernel_in_pieces_is_right(twillc, machine, seed):
    words = ["run", "-", PIECES, f"--machine={machine}", "--sms=1", "--draws=normal"]
    done = twillc(*words, stdin=random_kernel(seed))
    assert "loop.loads=pieces" in done.stderr and "OUT: ok" in done.stdout


@pytest.mark.parametrize("width, is_offered", [(256, False), (320, True)])
def test_only_a_load_that_is_wider_than_a_sub_tile_is_cut(twillc, width, is_offered):
    assert ("loop.loads" in twillc("-", "--dump=choices", stdin=kernel(width=width)).stdout) == is_offered


@pytest.mark.parametrize("example", ["mla_decode", "decoding/attention_gathered_keys"])
def test_pieces_are_chosen_where_two_slots_cannot_cover_the_latency(twillc, machine, example):
    words = [f"examples/{example}.yaml", f"--machine={machine}", "--emit=json"]
    best, whole = (json.loads(twillc(*words, *more).stdout) for more in ([], ["--choose=loop.loads=whole"]))
    assert best["choices"]["loop.loads"] == "pieces" and best["ii"] < 0.95 * whole["ii"]
