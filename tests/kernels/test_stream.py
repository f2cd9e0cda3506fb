"""Stream-K: loops that are cut only where an SM's share of all the trips ends."""

import json

import numpy as np
import pytest
from test_joins import PRODUCT, check_product

# Each segment's rows are summed in tiles of 8. A segment with none still stores its init.
SEGMENTS = """
    sizes: {S: 1, T: 1}
    tensors:
      START: {type: i32, shape: [S + 1]}
      X: {type: i32, shape: [T, 8], tile: [8, 8]}
      Y: {type: i32, shape: [S, 8, 8], tile: [8, 8]}
    grid: {s: S}
    before:
      start: load(START[s])
      end: load(START[s + 1])
    loop:
      index: t
      from: start // 8
      to: end // 8
      init: {total: s}
      ops:
        total: prev(total) + load(X[t * 8, 0])
    after:
      out: store(Y[s, 0, 0], total)
"""


@pytest.mark.parametrize(
    "options",
    [
        "--split=3 --sms=3 --cluster=1",  # a whole wave, and one work tile in three equal runs
        "--split=8 --sms=7",  # shares that cross from one work tile to the next
        "--split=2 --sms=2",  # nothing is left to stream
        "--split=16 --sms=50",  # a trip for each block, and none for the last ten
        "--split=4 --sms=3 --blocks=2",
        "--split=4 --sms=6 --pad=3",
    ],
)
@pytest.mark.quick_cases(2)
def test_a_last_wave_is_right_and_adds_each_init_once(check, normal, options):
    check_product(check, normal, f"--join=stream {options}")


@pytest.mark.parametrize(
    ("segments", "longest", "runs", "sms"),
    [
        (70, 200, 16, 9),
        (1, 50, 4, 9),
        (5, 0, 4, 3),
        (33, 40, 2, 40),
        (1100, 3000, 256, 7),
        (66000, 900, 8, 5),
    ],
)
@pytest.mark.quick_cases(1)
def test_every_trip_of_a_ragged_batch_is_made_once(check, segments, longest, runs, sms):
    """A warp searches 32 segments in one round, and 1,024 in two. It streams at most 65,536."""
    random = np.random.default_rng(segments)
    trips = np.minimum(random.integers(0, 4, segments), longest)
    trips[segments // 3] = longest
    start = 8 * np.concatenate([[0], np.cumsum(trips)]).astype(np.int32)
    x = random.integers(1, 1000, (start[-1] + 8, 8), np.int32)
    totals = [s + x[start[s] : start[s + 1]].reshape(-1, 8, 8).sum(0) for s in range(segments)]
    options = f"S={segments} T={len(x)} --join=stream --split={runs} --sms={sms} --draws=normal"
    check(SEGMENTS, options, {"START": start, "X": x}, 0, Y=np.array(totals))


@pytest.mark.parametrize(
    "words",
    [
        "attention_paged.yaml --split=4 --sms=5",
        "gemm.yaml -DM=384 -DN=512 -DK=512 -DBN=128 --split=5 --sms=10",
        "attention_causal.yaml --split=3 --sms=5",
        "mla_decode.yaml --split=3 --sms=7",
        "gemm_grouped.yaml -DBN=128 --split=2 --sms=5",
        "decoding/projection_in_place.yaml --split=4 --sms=7 --dependent-launch",
        "rows/softmax.yaml -DM=3 -DN=9000 -DBM=1 -DBN=1024 --split=4 --sms=7",
    ],
)
@pytest.mark.quick_cases(1)
def test_examples_are_right(twillc, machine, words):
    twillc("run", *f"examples/{words}".split(), "--join=stream", f"--machine={machine}", "--draws=normal")


def test_results_repeat_whatever_the_order_of_the_blocks(twillc, tmp_path, normal):
    np.save(tmp_path / "A.npy", normal("f16", 70, 300))
    np.save(tmp_path / "B.npy", normal("f16", 100, 300))
    np.save(tmp_path / "BIAS.npy", normal("f32", 100))
    words = ["run", "-", "--split=8", "--join=stream", "--sms=15", "--draws=normal"]
    words += [f"--in={name}={tmp_path / name}.npy" for name in ("A", "B", "BIAS")]
    text = "name: kernel\n" + PRODUCT.replace("RESULT", "acc").replace("\n    ", "\n")
    for seed in (1, 2):
        twillc(*words, f"--seed={seed}", f"--out=C={tmp_path}/{seed}.npy", stdin=text)
    np.testing.assert_array_equal(np.load(tmp_path / "1.npy"), np.load(tmp_path / "2.npy"))


def test_the_long_sequence_of_a_batch_is_spread_as_predicted(twillc, tmp_path):
    """The first block takes the last share, which lies in the last sequence."""
    np.save(tmp_path / "length.npy", np.array([1024] * 15 + [65536], np.int32))
    np.save(tmp_path / "table.npy", np.zeros((16, 1024), np.int32))
    words = ["examples/attention_paged.yaml", "-DB=16", "-DHK=8", "-DPAGES=1300", "-DMOST_PAGES=1024"]
    words += [f"--in=LENGTH={tmp_path}/length.npy", f"--in=TABLE={tmp_path}/table.npy"]
    words += ["--split=32", "--join=stream", "--format=json"]
    simulated = json.loads(twillc("replay", *words).stdout)["simulated"]
    mean_trips = 8 * (15 * 16 + 1024) / 132
    assert 1 < simulated["cycles"] / simulated["trip_cycles"] / mean_trips < 1.15


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("", "", "--tiles=steal", "cannot be stolen"),
        ("", "", "--tiles=planned", "cannot be planned"),
        ("out:", "moved: store(START[s], end)\n      out:", "", "on a tensor that the kernel writes"),
    ],
)
def test_what_cannot_be_streamed_is_refused(twillc, old, new, options, message):
    text = "name: kernel\n" + SEGMENTS.replace(old, new).replace("\n    ", "\n")
    assert message in twillc("-", "--split=4", "--join=stream", *options.split(), stdin=text, status=2).stderr


@pytest.mark.parametrize("joiner", ["last", "stream"])
def test_a_sum_that_is_exact_only_in_its_own_order_is_not_called_wrong(twillc, tmp_path, joiner):
    """The last two terms, which one run adds, have a sum that f32 cannot hold."""
    text = """
        name: kernel
        tensors:
          X: {type: f32, shape: [4, 8, 8], tile: [1, 8, 8]}
          Y: {type: f32, shape: [8, 8], tile: [8, 8]}
        loop:
          index: t
          to: 4
          init: {total: 1}
          ops:
            total: prev(total) + load(X[t, 0, 0])
        after:
          out: store(Y[0, 0], total)
    """
    terms = np.array([-1, -1.5, 1.5, 2**-30], np.float32)
    np.save(tmp_path / "X.npy", np.broadcast_to(terms[:, None, None], (4, 8, 8)))
    words = ["--split=2", f"--join={joiner}", f"--in=X={tmp_path}/X.npy"]
    twillc("run", "-", *words, stdin=text.replace("\n        ", "\n"))
