"""`twillc explain`, and the reason that every command gives when nothing fits."""

import json
import re
import shlex
from pathlib import Path

import pytest

HOPPER = "examples/graphs/attention_hopper.yaml"
RANDOM = [json.loads(line) for line in Path(__file__).with_name("random.jsonl").read_text().splitlines()]

# Each has a bystander, `idle`, that no core needs.
CAUSES = {
    "unit mill": """
        machine: {units: {mill: 1, other: 1}}
        ops: {a: {unit: mill, cycles: 70}, b: {unit: mill, cycles: 30}, idle: {unit: other, cycles: 9}}""",
    "the recurrence (a -> b -> a|b -> a -> b)": """
        machine: {}
        ops: {a: {cycles: 70}, b: {cycles: 30}, idle: {cycles: 9}}
        edges: [{from: a, to: b}, {from: b, to: a, distance: 1}, {from: b, to: idle}]""",
    "registers": """
        machine: {regs: 100}
        ops: {a: {cycles: 100, regs: 60}, b: {cycles: 1}, idle: {cycles: 9}}
        edges: [{from: a, to: b}]""",
    "the registers of all groups": """
        machine: {groups: 2, regs_total: 100}
        ops: {a: {cycles: 100, regs: 60}, b: {cycles: 1}, idle: {cycles: 9}}
        edges: [{from: a, to: b}]""",
    "memory shelf": """
        machine: {memories: {shelf: 20, other: 5}}
        ops: {a: {cycles: 200, memory: {shelf: 10}}, b: {cycles: 1}, idle: {cycles: 9}}
        edges: [{from: a, to: b}]""",
    "waiting, with the limit of 1 group": """
        machine: {in_order: true}
        ops: {a: {cycles: 70}, b: {cycles: 30}, idle: {cycles: 9, variable_latency: true}}""",
    "the bandwidth of bus": """
        machine: {bandwidth: {bus: 2}}
        ops: {a: {cycles: 1, traffic: {bus: 150}}, b: {cycles: 1, traffic: {bus: 50}}, idle: {cycles: 9}}""",
}


@pytest.mark.sanitize
@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_what_sets_ii(twillc, cause):
    text = twillc("explain", "-", stdin=CAUSES[cause]).stdout
    assert re.search(rf"^What sets ii 100: {cause}\n.* ii 99, .*\n  ops: a, b\n", text, re.MULTILINE), text


def test_the_whole_report(twillc, golden):
    golden("explain.txt", twillc("explain", HOPPER, "--max-stages=1").stdout)


def offers(text):
    """Each proved what-if that comes with its option."""
    return [
        (int(ii), shlex.split(how)) for ii, how in re.findall(r"gives (\d+)(?:, \S+ \w+)? \((--.*)\)", text)
    ]


@pytest.mark.parametrize(
    "case",
    [*RANDOM[:8], *(pytest.param(case, marks=pytest.mark.slow) for case in RANDOM[8:])],
    ids=lambda case: case["graph"]["name"],
)
def test_each_offer_is_kept(twillc, solve, case):
    limit = f"--max-stages={case['max_stages']}"
    done = twillc("explain", "-", limit, stdin=json.dumps(case["graph"]), status=0 if case["ii"] else 1)
    assert (f"What sets ii {case['ii']}: " if case["ii"] else "What does not fit: ") in done.stdout
    assert len(offers(done.stdout)) == done.stdout.count(" (--") - len(
        re.findall(r"or less.* \(--", done.stdout)
    )
    for ii, options in offers(done.stdout):
        assert solve(case["graph"], limit, *options)["ii"] == ii < (case["ii"] or ii + 1)


def test_annealing_on_an_overdrawn_budget_ends(twillc):
    """The search for a first schedule of one of this graph's variants takes more than is left."""
    (case,) = (case for case in RANDOM if case["graph"]["name"] == "random3016")
    limit = f"--max-stages={case['max_stages']}"
    done = twillc("explain", "-", limit, stdin=json.dumps(case["graph"]), status=0 if case["ii"] else 1)
    assert (f"What sets ii {case['ii']}: " if case["ii"] else "What does not fit: ") in done.stdout


def test_a_kernel_gets_other_splits_and_its_shared_memory(twillc):
    arguments = ["examples/attention.yaml", "-DBM=64", "-DBN=64"]
    text = twillc("explain", *arguments).stdout
    splits = [offer for offer in offers(text) if offer[1][0].startswith("--subtiles")]
    assert splits
    for ii, options in splits:
        assert json.loads(twillc(*arguments, *options, "--emit=json").stdout)["ii"] == ii
    total, parts = re.search(r"takes (\d+) of \d+ bytes of shared memory\n((?:  .*\n)+)", text).groups()
    sizes = {
        name: int(slots or 1) * int(size)
        for name, slots, size in re.findall(r"  (.*): (?:(\d+) x )?(\d+)\n", parts)
    }
    assert sum(sizes.values()) == int(total) and sizes["k"] % (64 * 128 * 2) == 0
    assert sizes["barriers and the rest"] < 2048


def test_tensor_memory_is_listed_apart(twillc):
    text = twillc("explain", "examples/gemm.yaml", "--machine=b200").stdout
    shared, tensor, _ = text.split("bytes of shared memory\n")[1].split("\n\n")
    [(name, slots, columns)] = re.findall(r"  (.*): (\d+) x (\d+)$", tensor, re.MULTILINE)
    assert f"takes {int(slots) * int(columns)} of 512 columns" in tensor and f" {name}:" not in shared


def test_an_interval_that_was_given_is_not_called_the_least(twillc):
    text = twillc("explain", "examples/graphs/figure1.yaml", "--ii=5").stdout
    assert "Nothing sets ii 5: there is a schedule with ii 2" in text and "What sets ii 2: unit tc" in text


def test_a_narrow_group_keeps_its_number(twillc):
    graph = """
        machine: {groups: 3, narrow: 1, in_order: true}
        ops: {a: {cycles: 70, group: 2}, b: {cycles: 30, group: 2}, c: {cycles: 5}}"""
    text = twillc("explain", "-", stdin=graph).stdout
    assert "placement: a is pinned to group 2; b is pinned to group 2\n" in text


@pytest.mark.parametrize("command", [[], ["run"], ["explain"], ["compare"], ["--emit=svg"]], ids=str)
def test_every_command_says_why_nothing_fits(twillc, command):
    done = twillc(*command, HOPPER, "--set", "machine.regs=100", status=1)
    assert re.search(r"(the cause is|What does not fit:) registers", done.stdout + done.stderr)


def test_it_says_how_much_would_fit(twillc, solve, root):
    text = twillc("explain", HOPPER, "--set", "machine.regs=100", status=1).stdout
    [(ii, options)] = [offer for offer in offers(text) if "machine.regs" in offer[1][-1]]
    assert solve((root / HOPPER).read_text(), *options)["ii"] == ii == 2048
