"""Where a claim of optimality ends, who made it, and its certificate."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PUBLISHED = Path(__file__).with_name("published")
RANDOM = [json.loads(line) for line in Path(__file__).with_name("random.jsonl").read_text().splitlines()]
GRAPHS = sorted(ROOT.glob("examples/graphs/*.yaml"))
KERNELS = sorted(ROOT.glob("examples/*.yaml"))

# A graph for each form of certificate, with its bound.
BOUNDS = {
    "unit": ("machine: {units: {u: 2}}\nops: {a: {cycles: 3, unit: u}, b: {cycles: 4, unit: u}}", 4),
    "bandwidth": ("machine: {bandwidth: {bus: 4}}\nops: {a: {cycles: 1, traffic: {bus: 21}}}", 6),
    "recurrence": (
        "machine: {}\nops: {a: {cycles: 3}, b: {cycles: 4}}\n"
        "edges: [{from: a, to: b}, {from: b, to: a, distance: 2}]",
        4,
    ),
    "issue": (
        "machine: {groups: 2, in_order: true}\nops: {a: {cycles: 4}, b: {cycles: 4}, c: {cycles: 4}}",
        8,
    ),
}


def name_of(case):
    return case["graph"]["name"]


def claim(schedule):
    return schedule["ii"], schedule["stages"], schedule["proof"]


def cvc5_says(script):
    if not shutil.which("cvc5"):
        pytest.skip("needs cvc5")
    done = subprocess.run(["cvc5", "--lang=smt2"], input=script, capture_output=True, text=True, timeout=300)
    return done.stdout.strip()


def test_more_stages_reach_moovacs_published_optimum(twillc, solve):
    done = twillc(PUBLISHED / "moovac.yaml", "--emit=json")
    found = json.loads(done.stdout)
    assert (found["ii"], found["more_stages"]) == (3, {"ii": 2, "stages": 10})
    assert "more stages do better: --max-stages=10 gives ii 2" in done.stderr
    text = (PUBLISHED / "moovac.yaml").read_text()
    assert claim(solve(text, "--max-stages=10")) == (2, 10, "bound")
    assert solve(text, "--max-stages=9")["ii"] == 3


def test_van_dongens_loop_has_its_published_optimum(solve):
    found = solve((PUBLISHED / "van_dongen.yaml").read_text())
    assert (found["ii"], found["proof"]) == (6, "bound") and "more_stages" not in found


def test_a_kernel_is_told_of_more_stages_too(twillc):
    assert "--max-stages=2 gives ii" in twillc("examples/attention.yaml", "--max-stages=1").stderr
    assert "more stages" not in twillc("examples/attention.yaml").stderr


@pytest.mark.parametrize("case", RANDOM, ids=name_of)
def test_z3_alone_finds_a_random_optimum(twillc, case):
    options = ["--emit=json", "--search=smt", f"--max-stages={case['max_stages']}"]
    done = twillc("-", *options, stdin=json.dumps(case["graph"]), status=0 if case["ii"] else 1)
    if case["ii"]:
        found = json.loads(done.stdout)
        assert (found["ii"], found["stages"], found["found_by"]) == (case["ii"], case["stages"], "z3")
        assert found["proved_by"] == ("bound" if found["bound"] == found["ii"] else "z3")


@pytest.mark.parametrize(
    "path",
    [*GRAPHS, *(pytest.param(path, marks=pytest.mark.slow) for path in KERNELS)],
    ids=lambda path: path.stem,
)
def test_z3_alone_agrees_on_an_example(twillc, path):
    """Under a stage limit, the default takes the least `ii` too, whatever its code."""
    limit = ["--max-stages=7"] if path in KERNELS else []
    default, alone = (twillc(path, "--emit=json", *options) for options in (limit, ["--search=smt"]))
    assert claim(json.loads(alone.stdout)) == claim(json.loads(default.stdout))
    assert "found by Z3" in alone.stderr


def test_z3_alone_follows_a_strategy(solve):
    text = GRAPHS[-1].read_text()
    assert (
        solve(text, "--strategy=sequential", "--search=smt")["ii"]
        == solve(text, "--strategy=sequential")["ii"]
        == 3
    )


@pytest.mark.sanitize
@pytest.mark.parametrize("form", BOUNDS)
def test_verify_checks_a_certificate(twillc, solve, save, form):
    text, bound = BOUNDS[form]
    graph, found = save("graph.yaml", text), solve(text)
    assert (found["ii"], list(found["certificate"])) == (bound, [form])
    assert json.loads(twillc(graph, "--emit=certificate").stdout) == found
    assert "its certificate shows that" in twillc("verify", graph, save("s.json", found)).stderr
    slower = save("s.json", found | {"ii": 2 * bound})
    assert "its certificate does not show that" in twillc("verify", graph, slower).stderr
    boastful = save("s.json", found | {"ii": 2 * bound, "bound": 2 * bound})
    assert "does not show a bound" in twillc("verify", graph, boastful, status=1).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "certificate",
    [{"recurrence": edges} for edges in ([0], [1, 1], [0, 2], [-1], [], "x", [0.5])]
    + [{"unit": "u"}, {"unit": 1}, {}, 7],
    ids=json.dumps,
)
def test_a_false_certificate_is_refused(twillc, solve, save, certificate):
    text = BOUNDS["recurrence"][0]
    forged = save("s.json", solve(text) | {"certificate": certificate})
    assert "does not show a bound of 4" in twillc("verify", save("g.yaml", text), forged, status=1).stderr


@pytest.mark.slow  # cvc5 takes a minute or two for some
@pytest.mark.parametrize("case", [case for case in RANDOM[::4] if case["ii"]], ids=name_of)
def test_a_random_optimum_has_a_certificate(twillc, save, case):
    words = [save("graph.yaml", case["graph"]), f"--max-stages={case['max_stages']}"]
    certificate = twillc(*words, "--emit=certificate").stdout
    if certificate.startswith(";"):
        assert cvc5_says(certificate) == "unsat"
    else:
        assert "certificate shows" in twillc("verify", *words, save("s.json", certificate)).stderr


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=[] if path.stem == "gemm_rmsnorm" else pytest.mark.slow) for path in KERNELS],
    ids=lambda path: path.stem,
)
def test_an_example_has_a_certificate(twillc, save, path, machine):
    certificate = twillc(path, f"--machine={machine}", "--emit=certificate").stdout
    if certificate.startswith(";"):
        assert cvc5_says(certificate) == "unsat"
    else:
        checked = twillc("verify", path, save("s.json", certificate), f"--machine={machine}")
        assert "certificate shows" in checked.stderr


def test_a_schedule_that_is_not_optimal_has_no_certificate(twillc):
    assert "not proved optimal" in twillc(GRAPHS[-1], "--ii=5", "--emit=certificate", status=1).stderr
