"""Graphs that leave choices to the solver, beside each of their selections solved by itself."""

import copy
import itertools
import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/graphs/choices.yaml"
RANDOM = [json.loads(line) for line in Path(__file__).with_name("random.jsonl").read_text().splitlines()]
STAGES = "--max-stages=3"


def with_choices(seed):
    """One of the random graphs, with modes, an optional op and optional edges."""
    rng = random.Random(seed)
    graph = copy.deepcopy(RANDOM[seed]["graph"])
    graph["choices"] = {"x": ["a", "b"], "y": ["a", "b", "c"]}
    names = [name for name, op in graph["ops"].items() if not op.get("variable_latency")]
    units = list(graph["machine"]["units"])
    for name in rng.sample(names, min(2, len(names))):
        mode = {"cycles": rng.randint(1, 5), "unit": rng.choice(units), "regs": rng.randint(0, 3)}
        graph["ops"][name] |= rng.choice(
            [{"modes": {"a": {}, "b": mode}}, {"choice": "x", "modes": {"b": mode}}]
        )
    graph["ops"]["extra"] = {
        "cycles": rng.randint(1, 4),
        "unit": rng.choice(units),
        "when": {"y": ["a", "c"]},
    }
    edges = graph.setdefault("edges", [])
    for edge in edges:
        if edge["to"] in names and rng.random() < 0.3:
            edge["when"] = {"x": rng.choice("ab")}
    edges += [
        {"from": names[0], "to": "extra"},
        {"from": "extra", "to": names[-1], "distance": 1},
        {"from": names[-1], "to": names[-1], "distance": 1, "delay": rng.randint(3, 12), "when": {"y": "b"}},
    ]
    return graph


def selected(graph, picks):
    """The graph with no choice left, by the manual's rules."""

    def exists(entry):
        return all(picks[name] in options for name, options in entry.get("when", {}).items())

    def in_mode(name, op):
        mode = op.get("modes", {}).get(picks.get(op.get("choice", name)), {})
        replaced = {"unit", "uses"} if "unit" in mode else set()
        return {
            key: value for key, value in op.items() if key not in {"modes", "choice", "when", *replaced}
        } | mode

    ops = {name: in_mode(name, op) for name, op in graph["ops"].items() if exists(op)}
    edges = [edge for edge in graph["edges"] if exists(edge) and edge["from"] in ops and edge["to"] in ops]
    plain = [{key: value for key, value in edge.items() if key != "when"} for edge in edges]
    return {key: value for key, value in graph.items() if key != "choices"} | {"ops": ops, "edges": plain}


def selections(graph):
    own = {
        name: list(op["modes"]) for name, op in graph["ops"].items() if "modes" in op and "choice" not in op
    }
    choices = graph["choices"] | own
    return [dict(zip(choices, options, strict=True)) for options in itertools.product(*choices.values())]


def optimum(twillc, graph):
    done = twillc("-", "--emit=json", STAGES, stdin=json.dumps(graph), status=None)
    assert done.returncode in (0, 1), done.stderr
    return None if done.returncode else json.loads(done.stdout)


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.sanitize), *range(1, 16)])
def test_the_best_selection_is_found(twillc, save, seed):
    graph = with_choices(seed)
    each = [optimum(twillc, selected(graph, picks)) for picks in selections(graph)]
    best = min(((found["ii"], found["stages"]) for found in each if found), default=None)
    found = optimum(twillc, graph)
    assert (found and (found["ii"], found["stages"])) == best
    if found:
        schedule = save("schedule.json", found)
        assert found["proof"] == "solver"
        assert twillc("verify", save("graph.json", graph), schedule).stdout == "valid\n"
        twillc("verify", save("selected.json", selected(graph, found["choices"])), schedule)


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 8))]
)
def test_another_solver_agrees_on_the_export(twillc, seed):
    if not shutil.which("cvc5"):
        pytest.skip("needs cvc5")
    graph = with_choices(seed)
    found = optimum(twillc, graph)
    answers = {found["ii"]: "sat", found["ii"] - 1: "unsat"} if found else {12: "unsat"}
    for ii in filter(None, answers):
        script = twillc("-", "--emit=smt2", f"--ii={ii}", STAGES, stdin=json.dumps(graph)).stdout
        done = subprocess.run(
            ["cvc5", "--lang=smt2"], input=script, capture_output=True, text=True, timeout=300
        )
        assert done.stdout.strip() == answers[ii]


def test_the_example_gains_from_each_of_its_choices(solve):
    text = EXAMPLE.read_text()
    best = solve(text)
    for choice, option in best["choices"].items():
        options = yaml.safe_load(text)["choices"].get(choice, ["hardware", "blended"])
        others = [solve(text, f"--choose={choice}={other}") for other in options if other != option]
        assert all(other["ii"] >= best["ii"] and other["proof"] == "none" for other in others)
    first = solve(text, "--choose=weights=kept", "--choose=score_buffers=one", "--choose=exp=hardware")
    assert best["ii"] < first["ii"]


@pytest.mark.sanitize
def test_a_graph_with_choices_is_written_whole(twillc, solve):
    written = twillc(EXAMPLE, "--emit=graph").stdout
    assert twillc("-", "--emit=graph", stdin=written).stdout == written
    assert solve(written) == solve(EXAMPLE.read_text())


def test_many_ops_are_shared_out_between_two_units(solve):
    op = {"cycles": 4, "unit": "sfu", "modes": {"hardware": {}, "polynomial": {"unit": "alu", "cycles": 12}}}
    found = solve({"machine": {"units": {"sfu": 1, "alu": 1}}, "ops": {f"e{i}": op for i in range(24)}})
    assert (found["ii"], found["proof"]) == (72, "solver")
    assert list(found["choices"].values()).count("polynomial") == 6


def test_a_schedule_must_name_its_options(twillc, solve, save):
    found = solve(EXAMPLE.read_text())
    silent = save("silent.json", {key: value for key, value in found.items() if key != "choices"})
    assert "the choice weights has no option" in twillc("verify", EXAMPLE, silent, status=1).stderr
    wrong = save("wrong.json", found | {"choices": found["choices"] | {"exp": "table"}})
    assert "takes hardware or blended, not 'table'" in twillc("verify", EXAMPLE, wrong, status=2).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ops: {a: {cycles: 1}, b: {cycles: 1, when: {c: x}}}", "there is no choice 'c'"),
        ("choices: {c: [x]}\nops: {a: {cycles: 1}, b: {cycles: 1, when: {c: y}}}", "has no option 'y'"),
        ("choices: {c: [x, x]}\nops: {a: {cycles: 1}}", "listed twice"),
        ("choices: {c: []}\nops: {a: {cycles: 1}}", "from 1 to 16 options"),
        ("choices: {c: [x]}\nops: {a: {cycles: 1, when: {c: x}}}", "at least one op without 'when'"),
        ("choices: {a: [x]}\nops: {a: {cycles: 1, modes: {x: {}}}}", "add 'choice: a'"),
        ("ops: {a: {cycles: 1, modes: {x: {group: 0}}}}", "group"),
        ("ops: {a: {cycles: 1, choice: c}}", "'choice' goes with 'modes'"),
        (
            "choices: {c: [x]}\nops: {a: {cycles: 1}, b: {cycles: 1, variable_latency: true}}\n"
            "edges: [{from: a, to: b, when: {c: x}}]",
            "whether the load 'b' waits",
        ),
    ],
)
def test_a_faulty_choice_is_refused_at_its_place(twillc, text, message):
    error = twillc("-", stdin=text, status=2).stderr
    assert message in error and error.split(":")[1].isdigit()
