"""How tools/gpu-test supervises a contest's entrants and judges their speeds, with a worker that pretends."""

import json
import os
import sys
import time

import pytest
from gpu import report
from gpu.contests import HEADLINE
from gpu.host import Host
from gpu.supervisor import Stage, Supervisor, Task

GEMM = next(contest for contest in HEADLINE if contest.example == "gemm")

# Its first argument gives each entrant's milliseconds, or how it fails.
WORKER = """
import json, os, sys, time
for entrant in sys.argv[2:]:
    what = json.loads(sys.argv[1]).get(entrant, 9)
    if what == "hang":
        time.sleep(600)
    if what == "crash":
        os.abort()
    times = dict.fromkeys(["median_ms", "p10_ms", "p90_ms"], what)
    answer = {"status": "failed", "spoilt": True} if what == "fault" else {"status": "ok", **times}
    print(json.dumps(answer), flush=True)
"""


def contest_with(behaviour, folder):
    cases = {entrant: GEMM.facts(entrant, "h100") for entrant in GEMM.entrants("h100")}
    task, results = Task(cases, [sys.executable, "-c", WORKER, json.dumps(behaviour)], judge=None), {}

    def record(stage, task, name, result):
        results[name] = {"stage": stage.title, "name": name, **result}

    host = Host(folder, folder, "gpu", dict(os.environ), [sys.executable], {})
    supervisor = Supervisor(host, time.monotonic() + 300, 2, 1, lambda _, name: name not in results, record)
    supervisor.run([Stage("speed", 1, lambda: [task])])
    return report.as_json({"name": "pretend"}, [{"seconds": 1}], list(results.values()))


def test_failures_lose_no_other_result(tmp_path):
    ours = {
        "twill": "hang",
        "twill --cluster=1": "crash",
        "twill -DBN=128": 1.6,
        "twill -DBM=256 -DBN=128": "fault",
    }
    whole = contest_with({"cublas": 2} | ours, tmp_path)
    assert [case["status"] for case in whole["cases"]] == [
        "ok",
        "hung",
        "crashed",
        "ok",
        "failed",
        *["ok"] * 3,
    ]
    (speed,) = whole["speeds"]
    assert speed["best"]["twill"]["tflops"] == pytest.approx(2 * 8192**3 / 1.6e9)
    assert speed["ratios"] == pytest.approx({"cublas": 1.25, "triton": 9 / 1.6})
    assert "| gemm 8192x8192x8192 |  | 687 | 550 |  | 122 | -DBN=128 | 0.0% | 1.250 |" in report.as_markdown(
        whole
    )
    assert report.exit_status(whole) == 1


@pytest.mark.parametrize(("peer", "met"), [(9.1, True), (8.9, False), ("crash", None)])
def test_a_goal_needs_its_peer_beaten_and_never_fails_the_run(tmp_path, peer, met):
    whole = contest_with({"cublas": peer}, tmp_path)
    assert whole["speeds"][0]["goal"]["met"] == met and report.exit_status(whole) == 0


def test_the_times_of_works_and_models_are_listed():
    one_pass = {"measured": {"median_ms": 2.0}, "library": {"median_ms": 3.0}}
    cases = [
        {"stage": "works", "name": "gemm M=1", "measured": {"ms": 0.5, "mhz": 1755}, "library": {"ms": 0.4}},
        {"stage": "works", "name": "wrong", "status": "failed"},
        {"stage": "FlexAttention", "name": "alibi", "forward": one_pass, "backward": one_pass},
        {"stage": "decoding", "name": "transformers", "tokens_a_second": 400.2},
    ]
    whole = report.as_json({"name": "pretend"}, [{"seconds": 1}], [{"status": "ok"} | case for case in cases])
    page = report.as_markdown(whole)
    assert "| gemm M=1 | 0.5 | 1755 | 0.4 | 0.80 |" in page and "| wrong |" not in page
    assert "| alibi | 2 | 1.50 | 2 | 1.50 |" in page and "| transformers | 400 |  |" in page
