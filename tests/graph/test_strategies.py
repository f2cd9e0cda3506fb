"""The six strategies and the ablations: each keeps to its definition, verifies, and gives a right kernel."""

import json
import random
from pathlib import Path

import pytest
import yaml
from compiled import Compiled
from random_kernel import random_kernel
from random_tokens import random_timing

ROOT = Path(__file__).resolve().parents[2]
HOPPER, BLACKWELL = (ROOT / f"examples/graphs/attention_{chip}.yaml" for chip in ("hopper", "blackwell"))
RANDOM = [json.loads(line) for line in Path(__file__).with_name("random.jsonl").read_text().splitlines()]
NARROWER = ["sequential", "double-buffered", "specialised", "pipelined", "two-phase"]

CHAIN = """
    machine: {groups: 2, in_order: true}
    ops:
      load: {cycles: 50, variable_latency: true}
      a: {cycles: 20}
      b: {cycles: 30, transfer: 5}
      c: {cycles: 20}
      apart: {cycles: 10}
    edges: [{from: load, to: a}, {from: a, to: b}, {from: b, to: c}]
"""


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "strategy, ii",
    [("joint", 40), ("sequential", 130), ("double-buffered", 80), ("specialised", 51), ("pipelined", 70)],
)
def test_intervals_worked_out_by_hand(solve, strategy, ii):
    # Two groups share 80 cycles. In one stage c must start, at 50, within the period. The chain alone is 70.
    assert solve(CHAIN, f"--strategy={strategy}")["ii"] == ii


def crossings(graph, ops):
    pairs = [(edge["from"], edge["to"]) for edge in graph.get("edges", []) if edge.get("data", True)]
    groups = [{ops[a]["group"], ops[b]["group"]} for a, b in pairs]
    return sum(len(pair) == 2 and "loader" not in pair for pair in groups)


def overlaps(graph, found, names):
    spans = sorted((found["ops"][name]["start"], graph["ops"][name]["cycles"]) for name in names)
    nexts = [start for start, _ in spans[1:]] + [start + found["ii"] for start, _ in spans[:1]]
    return any(start + cycles > next_start for (start, cycles), next_start in zip(spans, nexts, strict=True))


def keeps_to(strategy, graph, found):
    computing = [name for name, op in graph["ops"].items() if not op.get("variable_latency")]
    return {
        "sequential": not overlaps(graph, found, graph["ops"]),
        "double-buffered": not overlaps(graph, found, computing),
        "specialised": found["stages"] == 1,
        "pipelined": not crossings(graph, found["ops"]),
        "two-phase": True,
    }[strategy]


@pytest.mark.parametrize("strategy", NARROWER)
def test_it_keeps_to_its_definition_and_never_beats_joint(twillc, save, strategy):
    solved = 0
    for case in RANDOM[:10]:
        path = save("graph.json", case["graph"])
        done = twillc(path, "--emit=json", f"--strategy={strategy}", "--max-stages=4", status=None)
        if done.returncode:
            assert done.returncode == 1 and f"no schedule under --strategy={strategy}" in done.stderr
            continue
        found = json.loads(done.stdout)
        assert found["strategy"] == strategy and keeps_to(strategy, case["graph"], found)
        assert found["bound"] <= case["ii"] <= found["ii"]
        assert found["proof"] == ("bound" if found["ii"] == found["bound"] else "none")
        assert twillc("verify", path, save("schedule.json", found)).stdout == "valid\n"
        solved += 1
    assert solved > len(RANDOM[:10]) / 2


def test_two_phases_lose_what_the_first_cannot_see(solve):
    text = (ROOT / "examples/attention.yaml").read_text()
    assert solve(text, "--strategy=two-phase")["ii"] > solve(text)["ii"]


def test_no_transfers(solve):
    graph = yaml.safe_load(CHAIN)
    free, bound = solve(graph), solve(graph, "--no-transfers")
    assert crossings(graph, free["ops"]) and not crossings(graph, bound["ops"])
    assert (free["ii"], bound["ii"], bound["proof"]) == (40, 70, "bound")


@pytest.mark.parametrize("count", [1, 2])
def test_subtiles(twillc, count):
    done = twillc("examples/gemm.yaml", "-DBM=64", "--emit=json", f"--subtiles={count}")
    assert len({op["group"] for op in json.loads(done.stdout)["ops"].values()} - {"loader"}) == count


def arrangement(found):
    """For each pair on one compute group, the periods between their starts."""
    ops = [op for op in found["ops"].items() if op[1]["group"] != "loader"]
    pairs = [(a, b) for i, b in enumerate(ops) for a in ops[:i] if a[1]["group"] == b[1]["group"]]
    return frozenset((a[0], b[0], (b[1]["start"] - a[1]["start"]) // found["ii"]) for a, b in pairs)


@pytest.mark.parametrize("path", [HOPPER, ROOT / "examples/attention.yaml"], ids=lambda path: path.stem)
def test_alternatives_differ_and_verify(twillc, save, path):
    done = twillc(path, "--emit=json", "--alternatives=4")
    every = json.loads(done.stdout)["alternatives"]
    assert len(set(map(arrangement, every))) == len(every) == done.stderr.count("alternative ") == 4
    for found in every:
        assert (
            found["ii"] == every[0]["ii"]
            and twillc("verify", path, save("s.json", found)).stdout == "valid\n"
        )


def test_alternatives_end_when_there_are_no_more(solve):
    graph = "machine: {units: {u: 1}}\nops: {a: {cycles: 3, unit: u}, b: {cycles: 4, unit: u}}"
    assert len(solve(graph, "--alternatives=9", "--max-stages=1")["alternatives"]) == 2  # a, b and b, a


@pytest.mark.slow
@pytest.mark.parametrize("strategy", NARROWER)
def test_a_graphs_kernel_is_right(build, strategy):
    with Compiled(build, BLACKWELL, f"strategy={strategy}") as kernel:
        for trips in range(5):
            assert "tokens: ok" in kernel.run(f"trips={trips}", **random_timing(random.Random(trips)))


@pytest.mark.parametrize("machine", ["h100", pytest.param("b200", marks=pytest.mark.slow)])
@pytest.mark.parametrize("strategy", NARROWER)
@pytest.mark.quick_cases(2)
def test_attention_is_right(build, strategy, machine):
    path = ROOT / "examples/attention.yaml"
    with Compiled(build, path, f"strategy={strategy}", f"machine={machine}", params="BN=64 D=64") as kernel:
        for keys in [0, 59, 123, 315]:
            kernel.run(f"H=1 SQ=140 SK={keys}", **random_timing(random.Random(keys)))


@pytest.mark.slow
@pytest.mark.parametrize("strategy", NARROWER)
@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.stem)
@pytest.mark.parametrize("machine", ["h100", "b200"])
def test_every_example_is_right(twillc, path, strategy, machine):
    twillc("run", path, f"--strategy={strategy}", f"--machine={machine}")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100))
def test_a_random_kernel_is_right(twillc, save, seed):
    path = save("kernel.yaml", random_kernel(seed))
    if twillc(path, status=None).returncode:
        pytest.skip("the joint strategy refuses it too")
    done = twillc("run", path, f"--strategy={NARROWER[seed % len(NARROWER)]}", status=None)
    assert not done.returncode or "has no schedule under --strategy" in done.stderr, done.stdout + done.stderr
