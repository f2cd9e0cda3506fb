"""--tiles=planned: the generated planner, and that of `run`, against the reference in support/plans.py."""

import ctypes
import re
import shutil
from itertools import combinations, product

import numpy as np
import plans
import pytest

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit's headers")

INVALID_VALUE = 1
RAGGED = "tests/tiles/ragged.yaml"
REPORT = r"work tiles: (\d+) planned in (\d+) queues, (\d+) dropped; .* take (\d+) cycles, .* is (\d+)"


@pytest.fixture(scope="module")
def make_planner(twillc, tmp_path_factory):
    def make(name, path, *options, stdin="", machine="h100"):
        source = tmp_path_factory.mktemp(name) / "k.cu"
        twillc(path, f"--machine={machine}", "--tiles=planned", *options, "-o", source, stdin=stdin)
        return plans.Planner(source, name)

    return make


@pytest.fixture(scope="module")
def causal(make_planner):
    return make_planner("attention_causal", "examples/attention_causal.yaml")


@pytest.fixture(scope="module")
def ragged(make_planner):
    return make_planner("ragged", RAGGED)


@pytest.fixture(scope="module")
def grouped(make_planner):
    return make_planner("gemm_grouped", "examples/gemm_grouped.yaml", "-DBN=128")


def check(planner, sizes, tallies, sms, tables=(), devices=1, cluster=1):
    """Gives the weights and the queues, which must be exactly the reference's."""
    weights = plans.weights(planner.costs, tallies)
    made = planner.queues(planner.prepare(sizes, sms, tables, devices)())
    queues = [queue for device in made for queue in device]
    assert queues == plans.deal(weights, min(sms, len(weights)) // cluster * cluster, cluster, devices)
    return weights, queues


def causal_sizes(batches, heads, queries, keys, window=10**6):
    return {"B": batches, "HK": heads, "G": 1, "SQ": queries, "SK": keys, "WINDOW": window}


def ragged_tallies(rows, width):
    for count, n in product(rows.tolist(), range(width)):
        inner = [max(j + 1 - n, 0) for j in range(count)]
        yield ((1, count, sum(inner)), sum(map(bool, inner))) if count > 0 else None


@pytest.mark.parametrize("seed", range(12))
def test_causal_attention_is_planned_as_the_reference_does(causal, seed):
    """With more queries than keys some work tiles have no trip. They store zeros, so they stay."""
    random = np.random.default_rng(seed)
    sizes = causal_sizes(*map(int, random.integers(1, [4, 9, 6000, 6000, 9000])))
    sms, devices = int(random.choice([1, 2, 7, 64, 132])), int(random.integers(1, 4))
    weights, queues = check(causal, sizes, plans.causal_tallies(sizes), sms, devices=devices)
    assert sorted(tile for queue in queues for tile in queue) == list(range(len(weights)))


def test_long_causal_attention_is_balanced(causal):
    sizes = causal_sizes(4, 32, 16384, 16384)
    weights, queues = check(causal, sizes, plans.causal_tallies(sizes), 132)
    loads = [sum(weights[tile][0] for tile in queue) for queue in queues]
    assert max(loads) < 1.02 * sum(loads) / 132


def test_each_kind_goes_longest_first_and_the_kinds_alternate(causal):
    sizes = causal_sizes(2, 16, 1280, 1280)
    weights, queues = check(causal, sizes, plans.causal_tallies(sizes), 4)
    for queue in queues:
        kinds = [weights[tile][1] for tile in queue]
        assert 0 < sum(kinds) < len(kinds)
        assert all(abs(sum(kinds[:n]) - n * np.mean(kinds)) <= 1 for n in range(len(kinds)))
        for kind in (False, True):
            cycles = [weights[tile][0] for tile in queue if weights[tile][1] == kind]
            assert all(later < 1.5 * earlier for earlier, later in combinations(cycles, 2))


def test_few_work_tiles_go_exactly_longest_first(causal):
    sizes = causal_sizes(1, 4, 8192, 8192)
    weights, queues = check(causal, sizes, plans.causal_tallies(sizes), 132)
    longest = sorted(range(len(weights)), key=lambda tile: -weights[tile][0])[:132]
    assert all(tile in queue for tile, queue in zip(longest, queues, strict=True))


def test_work_tiles_that_share_keys_run_together(causal):
    """In the exact order of lengths, half of the loads would miss."""
    sizes = causal_sizes(4, 16, 4096, 4096)
    weights, queues = check(causal, sizes, plans.causal_tallies(sizes), 132)
    assert plans.causal_misses(queues, weights, causal.costs.ii, rows=32, capacity=400) < 0.3


@pytest.mark.parametrize(("sms", "devices"), [(1, 1), (5, 1), (132, 2), (3, 5)])
def test_nested_loops_over_a_table(ragged, sms, devices):
    """The longest rows need all of the sort's digits."""
    rows = np.random.default_rng(sms).integers(-3, 12, 60, np.int32)
    rows[[7, 31]] = 3000, 2900
    _, queues = check(ragged, {"G": 60, "N": 1}, ragged_tallies(rows, 1), sms, [rows], devices)
    assert sorted(tile for queue in queues for tile in queue) == np.flatnonzero(rows > 0).tolist()


@pytest.mark.parametrize(("columns", "sms", "cluster"), [(20, 7, 2), (3, 7, 1), (4, 1, 1)])
def test_grouped_gemm_drops_tiles_past_a_group_and_keeps_pairs(grouped, columns, sms, cluster):
    """Its grid is walked in bands of 16 along j. With K = 0 the same work tiles stay, with no trip."""
    starts = np.int32([0, 130, 130, 150, 500])
    bands = [range(top, min(top + 16, columns)) for top in range(0, columns, 16)]
    walk = [(g, i) for g in range(4) for band in bands for i in range(3) for _ in band]
    for trips in (3, 0):
        sizes = {"G": 4, "TOTAL": 500, "LONGEST": 350, "N": columns * 128, "K": trips * 64}
        tallies = [((1, trips), trips > 0) if starts[g] + i * 128 < starts[g + 1] else None for g, i in walk]
        check(grouped, sizes, tallies, sms, [starts], cluster=cluster)


def test_pairs_on_blackwell_are_planned_whole(make_planner):
    """Three row tiles make two pairs. The fourth row tile stores nothing, and goes with its partner."""
    planner = make_planner("gemm_split_k", "examples/gemm_split_k.yaml", machine="b200")
    trips = [7 * (part + 1) // 5 - 7 * part // 5 for part in range(5)]
    tallies = [((1, count), 1) if i < 3 else None for count in trips for _ in range(2) for i in range(4)]
    sizes = {"M": 300, "N": 256, "K": 7 * 64, "SPLITS": 5}
    _, queues = check(planner, sizes, tallies, 7, devices=2, cluster=2)
    assert sorted(tile for queue in queues for tile in queue) == list(range(40))


@pytest.mark.sanitize
def test_run_makes_the_same_plan(twillc, ragged):
    rows = np.int32([3, 0, 1, 5, -2, 2, 1])
    weights, queues = check(ragged, {"G": 7, "N": 1}, ragged_tallies(rows, 1), 2, [rows], 2)
    report = twillc("run", RAGGED, "-DN=1", "--devices=2", "--sms=2", "--device=emulator").stdout
    cycles = [cost for cost, _ in weights]
    makespan = max(sum(cycles[tile] for tile in queue) for queue in queues)
    wanted = 5, 4, 2, makespan, max(-(-sum(cycles) // 4), *cycles)
    assert tuple(map(int, re.search(REPORT, report).groups())) == wanted
    assert "Y: ok" in report


def bounded_by(bound, index="i"):
    return f"""
name: bounded
sizes: {{args: 12, t0: 5}}
scalars: {{share: 0.5}}
tensors:
  T: {{type: i32, shape: [2, 4], example: [3, -1, 4, 1, 5, 9, -2, 6]}}
  OUT: {{type: i32, shape: [args, 64]}}
grid: {{{index}: args}}
loop:
  index: j
  to: "{bound}"
  ops:
    out: store(OUT[{index}, j], j + 1)
"""


def test_bounds_mean_on_the_host_what_they_mean_in_the_kernel(twillc, make_planner):
    bound = (
        "where(not tally % 5 or 2 < tally <= 4 and tally != 3, -1, min(abs((tally - 7) // -2)"
        " + ((-tally >> 1) & 3) + cdiv(tally, t0) + (tally * 2147483647 > 0)"
        " + max(load(T[tally // 6, tally % 6 - 1:3]), tally == 8) + (tally >= 9), 60))"
    )
    table = np.int32([[3, -1, 4, 1], [5, 9, -2, 6]])

    def trips(i):
        loaded = int(table[i // 6, i % 6 - 1]) if 1 <= i % 6 <= 3 else 0
        wrapped = (i * 2147483647 + 2**31) % 2**32 - 2**31
        count = (
            abs((i - 7) // -2) + ((-i >> 1) & 3) - (-i // 5) + (wrapped > 0) + max(loaded, i == 8) + (i >= 9)
        )
        return 0 if i % 5 == 0 or i == 4 else count

    planner = make_planner("bounded", "-", stdin=bounded_by(bound, "tally"))
    tallies = [((1, trips(i)), 1) if trips(i) else None for i in range(12)]
    weights, _ = check(planner, {"args": 12, "t0": 5}, tallies, 1, [table])
    report = twillc("run", "-", "--tiles=planned", "--sms=1", stdin=bounded_by(bound, "tally")).stdout
    assert tuple(map(int, re.search(REPORT, report).groups()[:4])) == (8, 1, 4, sum(c for c, _ in weights))


def test_a_bound_that_the_host_cannot_compute_drops_nothing(twillc):
    report = twillc("run", "-", "--tiles=planned", "--sms=3", stdin=bounded_by("i32(i * share)")).stdout
    assert "12 planned in 3 queues, 0 dropped" in report and "OUT: ok" in report


def test_bad_arguments_make_no_plan(ragged, causal):
    rows = np.ones(7, np.int32)
    for sizes, sms, devices in [
        ({"G": 7, "N": -1}, 4, 1),
        ({"G": 7, "N": 1}, -1, 1),
        ({"G": 7, "N": 1}, 4, 0),
    ]:
        with pytest.raises(ValueError, match=f"^{INVALID_VALUE}$"):
            ragged.prepare(sizes, sms, [rows], devices)()
    too_many = causal.struct(**causal_sizes(2**14, 2**13, 128, 128), sms=132)
    assert causal.plan_bytes(ctypes.byref(too_many)) == causal.plan_bytes(None) == 0
    arguments = ctypes.byref(ragged.struct(G=7, N=1, sms=4))
    assert ragged.plan(arguments, None, 1, np.zeros(64, np.uint32).ctypes) == INVALID_VALUE
    assert ragged.plan(arguments, rows.ctypes, 1, None) == INVALID_VALUE


def test_an_empty_grid_has_an_empty_plan(ragged):
    assert ragged.queues(ragged.prepare({"G": 0, "N": 3}, 4, [np.int32([])], 2)()) == [[], []]
