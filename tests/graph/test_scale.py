"""Large graphs and long solves. The budgets stand for time, which bench/scale.py measures."""

import json
import signal

import pytest
from graphs import Shape, attention_like, competing_chains
from terminal import on_terminal

QUICK = "--budget=4000000"
HARD = Shape(250, "blackwell", groups=4, seed=1)


def busiest_unit(graph):
    units = graph["machine"]["units"]
    return max(sum(op["cycles"] for op in graph["ops"].values() if op.get("unit") == unit) for unit in units)


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param(Shape(100), marks=pytest.mark.sanitize),
        Shape(100, head=64),
        Shape(100, groups=4, seed=3),
        Shape(100, mirrors=True),
        Shape(100, "blackwell", seed=1),
        Shape(250),
        Shape(250, "blackwell", groups=4),  # needs its symmetry to be found
    ],
    ids=str,
)
def test_a_large_graph_is_proved(twillc, save, tmp_path, shape):
    graph = attention_like(shape)
    path, schedule = save("graph.json", graph), tmp_path / "schedule.json"
    twillc(path, QUICK, "-o", schedule)
    found = json.loads(schedule.read_text())
    assert (found["ii"], found["proof"]) == (busiest_unit(graph), "bound")
    assert twillc("verify", path, schedule).stdout == "valid\n"


def test_a_hard_one_gets_a_schedule_and_its_gap(twillc, save, tmp_path):
    graph = attention_like(HARD)
    path, schedule = save("graph.json", graph), tmp_path / "schedule.json"
    summary = twillc(path, "--budget=1", "-o", schedule).stderr
    found = json.loads(schedule.read_text())
    assert found["proof"] == "none" and busiest_unit(graph) <= found["bound"] < found["ii"]
    gap = found["ii"] / found["bound"] - 1
    assert f"at most {gap:.1%} above the optimum" in summary and gap < 0.25
    assert twillc("verify", path, schedule).stdout == "valid\n"


def test_a_long_solve_shows_progress_and_ctrl_c_gives_the_best_so_far(twillc, build, save, tmp_path):
    path = save("graph.json", competing_chains(16, 5, room=200, memory=True))  # whose gap never closes
    schedule = tmp_path / "schedule.json"
    with on_terminal(build / "twillc", path, "--budget=0", "-o", schedule) as (process, read_until):
        shown = read_until(r"solving \w+: ii is from (\d+) to (\d+)\x1b")
        process.send_signal(signal.SIGINT)
        read_until("above the optimum when interrupted")
        assert process.wait(timeout=60) == 0
    found = json.loads(schedule.read_text())
    assert found["proof"] == "none" and int(shown[1]) <= found["bound"] < found["ii"] <= int(shown[2])
    assert twillc("verify", path, schedule).stdout == "valid\n"
