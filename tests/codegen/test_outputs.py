"""What twillc emits for kernel files: golden texts, round trips and the schedule of attention."""

import json
import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
MAIN = [f"examples/{name}.yaml" for name in ("gemm", "swiglu", "attention", "attention_causal")]
FIGURE1 = "examples/graphs/figure1.yaml"
KERNELS = sorted(f"examples/{path.name}" for path in ROOT.glob("examples/*.yaml"))


@pytest.mark.parametrize(
    ("path", "machine"), [*((path, "") for path in [*KERNELS, FIGURE1]), (MAIN[0], "b200"), (MAIN[2], "b200")]
)
def test_golden(twillc, golden, tmp_path, path, machine):
    """The later outputs take the first one's schedule, so the file is solved once."""
    name, schedule = Path(path).stem + (machine and f".{machine}"), tmp_path / "schedule.json"
    source = [path, f"--machine={machine}"] if machine else [path]
    twillc(*source, "-o", schedule)
    golden(f"{name}.json", re.sub(r'("(?:twill|z3)_version": ")[^"]*', r"\1", schedule.read_text()))
    golden(f"{name}.txt", twillc(*source, f"--schedule={schedule}", "--emit=listing").stdout)
    if path in [*MAIN, FIGURE1]:
        golden(f"{name}.cu", twillc(*source).stdout)


@pytest.mark.sanitize
@pytest.mark.parametrize("path", [*MAIN, "examples/attention_backward.yaml"])
def test_round_trips(twillc, tmp_path, path):
    schedule, graph = tmp_path / "schedule.json", tmp_path / "graph.yaml"
    cuda = twillc(path).stdout
    twillc(path, "-o", schedule)
    twillc(path, "-o", graph)
    again, first = json.loads(twillc(graph, "--emit=json").stdout), json.loads(schedule.read_text())
    if least := re.search(r"taken before the least, (\d+),", twillc(path).stderr):
        assert again["ii"] == int(least[1]) < first["ii"]
    elif first["proof"] == "bound":
        assert again == first
    else:  # a split's search starts from the best split before it, and may end in another tie
        assert again | {"ops": 0} == first | {"ops": 0}
    assert twillc(path, f"--schedule={schedule}").stdout == cuda
    assert twillc("verify", path, schedule).stdout == twillc("verify", graph, schedule).stdout == "valid\n"
    elsewhere = {"LC_ALL": "C.UTF-8", "MALLOC_PERTURB_": "165"}
    assert twillc("-", stdin=(ROOT / path).read_text(), cwd=tmp_path, env=elsewhere).stdout == cuda


def test_an_invalid_schedule_of_a_kernel_is_named_and_not_emitted(twillc, tmp_path):
    schedule = json.loads(twillc(MAIN[2], "--emit=json").stdout)
    schedule["ops"]["p.0"]["start"] = schedule["ops"]["m.0"]["start"]
    (tmp_path / "s.json").write_text(json.dumps(schedule))
    done = twillc("verify", MAIN[2], tmp_path / "s.json", status=1)
    assert "m.0" in done.stderr and "p.0" in done.stderr
    twillc(MAIN[2], "--schedule", tmp_path / "s.json", "-o", tmp_path / "a.cu", status=1)
    assert not (tmp_path / "a.cu").exists()


def cycles_on(op, unit):
    uses = op.get("uses", [{"unit": op.get("unit")}])
    return sum(use.get("cycles", op["cycles"]) for use in uses if use["unit"] == unit)


@pytest.mark.parametrize("path", MAIN[2:])
def test_attention_hides_the_softmax_behind_an_mma(twillc, path):
    ops = yaml.safe_load(twillc(path, "--emit=graph").stdout)["ops"]
    schedule = json.loads(twillc(path, "--emit=json").stdout)
    ii = schedule["ii"]

    def busy(name, unit):
        start = schedule["ops"][name]["start"]
        return {cycle % ii for cycle in range(start, start + cycles_on(ops[name], unit))}

    tensor_cycles = set().union(*(busy(name, "tc") for name in ops))
    assert ii <= 1.2 * sum(cycles_on(op, "tc") for op in ops.values())
    exponentials = [busy(name, "sfu") for name in ops if name.startswith("p.")]
    assert len(exponentials) >= 2 and all(
        len(cycles & tensor_cycles) > len(cycles) / 2 for cycles in exponentials
    )


def test_a_listing_names_the_loop_that_is_not_pipelined(twillc):
    listing = twillc("examples/rows/softmax.yaml", "--emit=listing").stdout
    assert "  in the loop over t\n" in listing and "(null)" not in listing


@pytest.mark.parametrize("depth", [0, 64, 200])
def test_an_accumulator_that_is_not_zeroed_is_right_for_any_trips(twillc, depth):
    words = ["examples/swiglu.yaml", "-DM=200", f"-DK={depth}"]
    assert twillc(*words).stdout.count("// the first trip overwrites it") == 2
    twillc("run", *words, "--sms=1", "--draws=normal")
