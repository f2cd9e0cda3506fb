"""Graphs as token kernels, against their sequential loop."""

import json
from pathlib import Path

import pytest
from compiled import Compiled
from random_tokens import campaign, check_case

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = sorted(ROOT.glob("examples/graphs/*.yaml"))
CASES = [json.loads(line) for line in (ROOT / "tests/graph/random.jsonl").read_text().splitlines()]


def check_every_trip_count(build, path, *options):
    with Compiled(build, path, *options) as kernel:
        for trips in range(10):
            completion = ["seeded", "earliest", "latest"][trips % 3]
            report = kernel.run(f"trips={trips}", seed=trips, sms=1 + trips % 2, completion=completion)
            assert "tokens: ok" in report


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_at_every_trip_count(build, path):
    check_every_trip_count(build, path)


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["ii"]], ids=lambda case: case["graph"]["name"]
)
@pytest.mark.quick_cases(15)
def test_listed_case_at_every_trip_count(build, tmp_path, case):
    (tmp_path / "graph.yaml").write_text(json.dumps(case["graph"]))
    check_every_trip_count(build, tmp_path / "graph.yaml", f"max-stages={case['max_stages']}")


@pytest.mark.parametrize(
    "seed", [*(pytest.param(n, marks=pytest.mark.sanitize) for n in range(3)), *range(3, 24)]
)
def test_a_random_schedule_of_a_random_graph(build, tmp_path, seed):
    check_case(build, tmp_path, seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 10_000, 1000))
def test_ten_thousand(build, tmp_path, first):
    assert campaign(build, tmp_path, range(first, first + 1000)) == []
