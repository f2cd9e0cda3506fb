"""What `twillc tune` saves: building from it, resuming it and merging shards. Workers that hang or crash."""

import fcntl
import json
import os
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

LARGE = ["-DM=4096", "-DN=4096", "-DK=4096"]
PLAIN = ["--cluster=1", "--alternatives=1"]


def saved(path):
    return json.loads(path.read_text())


@pytest.mark.sanitize
def test_the_best_candidate_is_built_with_its_own_schedule(twillc, tune, gemm, tmp_path):
    tune(gemm, *LARGE, "-DBM=256", "-o", "r.json")
    result = saved(tmp_path / "r.json")
    for index, candidate in enumerate(result["candidates"][:-1]):
        (tmp_path / "one.json").write_text(json.dumps(result | {"candidates": result["candidates"][index:]}))
        schedule = json.loads(twillc(gemm, "--tuned", tmp_path / "one.json", "--emit=json").stdout)
        assert (schedule["ii"], schedule["ops"]) == (candidate["ii"], candidate["schedule"]["ops"])
    assert "C: ok" in twillc("run", gemm, "--tuned", tmp_path / "r.json", "--device=emulator").stdout


def test_a_result_stands_for_its_kernel_file(twillc, tune, gemm, tmp_path):
    gemm.write_bytes(("# é\n" + gemm.read_text()).encode("utf-16"))
    rows = tune(gemm, *LARGE, *PLAIN, "-o", "r.json").rows
    expected = twillc(gemm, "--tuned", tmp_path / "r.json").stdout
    gemm.unlink()
    with open(tmp_path / "r.json", "a") as result:
        result.write(" " * 2**20)  # a kernel file may not be so long
    done = twillc(tmp_path / "r.json")
    assert done.stdout == expected and "is not used" not in done.stderr
    assert tune("r.json").rows == rows


def test_a_result_whose_keys_were_sorted(twillc, tune, gemm, tmp_path):
    before = tune(gemm, *PLAIN, "-o", "r.json").stdout
    built = twillc(tmp_path / "r.json")
    (tmp_path / "r.json").write_text(json.dumps(saved(tmp_path / "r.json"), sort_keys=True, indent=2))
    again = twillc(tmp_path / "r.json")
    assert (again.stdout, again.stderr) == (built.stdout, built.stderr) and tune("r.json").stdout == before


def test_a_stream_gets_the_result_once(tune, gemm):
    for stream in ("-", "/dev/stdout"):
        assert json.loads(tune(gemm, *PLAIN, "-o", stream).stdout)["searched"] == 4


def test_a_changed_kernel_keeps_the_params_and_is_solved_anew(twillc, tune, gemm, tmp_path):
    tune(gemm, *PLAIN, "-DBM=64", "-DBN=128", "-o", "r.json")
    words = [gemm, "--tuned", tmp_path / "r.json"]
    gemm.write_text("# a comment changes nothing\n" + gemm.read_text())
    assert "is not used" not in twillc(*words).stderr
    assert "'BK' is not as in" in twillc(*words, "-DBK=32").stderr
    gemm.write_text(gemm.read_text().replace("bf16", "f16"))
    done = twillc(*words)
    assert "'kernel' is not as in" in done.stderr
    assert done.stdout == twillc(gemm, "-DBM=64", "-DBN=128", "--cluster=1").stdout
    assert "another kernel" in twillc("examples/attention.yaml", *words[1:], status=2).stderr


@pytest.mark.sanitize
def test_shards_merge_into_the_whole_search(tune, gemm, tmp_path):
    whole = tune(gemm, *LARGE, *PLAIN, "-o", "whole.json")
    shards = [tune(gemm, *LARGE, *PLAIN, f"--shard={i}/3", "-o", f"{i}.json").rows for i in range(3)]
    assert sorted(map(str, sum(shards, []))) == sorted(map(str, whole.rows))
    assert tune(gemm, *LARGE, *PLAIN, "--shard=3/3").rows == shards[0], "arrays count from 0 or from 1"
    assert tune(gemm, "0.json", "1.json", "2.json", "1.json", "-o", "merged.json").stdout == whole.stdout
    assert saved(tmp_path / "merged.json") == saved(tmp_path / "whole.json")
    assert tune("0.json", "1.json", "2.json").stdout == whole.stdout
    assert tune(gemm, "2.json").rows == whole.rows, "what no shard has is searched"
    assert "its '-D M' differs" in tune(gemm, "0.json", "-DM=512", status=2).stderr


@pytest.mark.sanitize
def test_shards_that_run_at_once_may_share_a_file(tune, build, gemm, tmp_path, no_gpu):
    tune(gemm, *LARGE, *PLAIN, "-o", "whole.json")
    command = [build / "twillc", "tune", gemm, *LARGE, *PLAIN, "-o", "r.json"]
    # The lock holds each shard back until all have found that there is no file to resume.
    with open(tmp_path / "r.json.twill-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shards = [
            subprocess.Popen([*command, f"--shard={i}/4"], cwd=tmp_path, env=os.environ | no_gpu)
            for i in range(4)
        ]
        wait_for(lambda: all(has_open(shard.pid, lock.name) for shard in shards))
    assert [shard.wait() for shard in shards] == [0] * 4
    assert saved(tmp_path / "r.json") == saved(tmp_path / "whole.json")
    assert not list(tmp_path.glob("*lock"))


@pytest.mark.ci
def test_only_what_is_new_is_searched(tune, gemm, tmp_path):
    tune(gemm, *PLAIN, "-o", "r.json")
    result = saved(tmp_path / "r.json")
    result["candidates"][-1]["reason"] = "as saved"
    (tmp_path / "r.json").write_text(json.dumps(result))
    gemm.write_text(gemm.read_text().replace("[128, 256]}", "[64, 128, 256]}"))
    rows = tune(gemm, *PLAIN, "-o", "r.json").rows
    assert len(rows) == 6 and rows[-1]["note"] == "as saved"
    done = tune(gemm, *PLAIN, "-DK=256", "-o", "r.json")
    assert "begins anew" in done.stderr and "registers" in done.rows[-1]["note"]


@pytest.mark.sanitize
def test_damaged_results(twillc, tune, gemm, tmp_path):
    tune(gemm, *PLAIN, "-DBM=64", "-DBN=128", "-o", "r.json")
    text = (tmp_path / "r.json").read_text()
    for damaged, message in [
        (text[:-40], "is JSON, and this is not"),
        (text.replace('"version": 1', '"version": 2'), "version 2 of the format"),
        (text.replace('"predicted",', '"best",'), "'status' of candidate 1"),
        (text.replace('"BM": 64', '"BM": 6.5'), "'params' of candidate 1"),
        (text.replace('"cluster": 1', '"cluster": 1e99'), "'cluster' of candidate 1"),
        ("{}", "not a result"),
    ]:
        (tmp_path / "r.json").write_text(damaged)
        assert message in twillc(gemm, "--tuned", tmp_path / "r.json", status=2).stderr


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def has_open(pid, path):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # closed since it was listed
            if os.readlink(link) == path:
                return True
    return False


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def has_worked(pid):
    ticks_in_user_mode = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11]
    return int(ticks_in_user_mode) > 0


class Search:
    """A running search of two points, each of which takes its worker a good part of a second."""

    def __init__(self, command, folder, env, stderr):
        self.result = folder / "r.json"
        self.process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=stderr, text=True
        )
        wait_for(self.result.exists)

    def workers(self):
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def finish(self):
        error = self.process.communicate()[1]
        rows = saved(self.result)["candidates"]
        return error, [(row["status"], None if "ii" in row else row["reason"]) for row in rows]


@pytest.fixture
def search(build, root, tmp_path, no_gpu):
    (tmp_path / "k.yaml").write_text(
        (root / "examples/attention_backward.yaml").read_text() + "tune: {BM: [96, 128]}\n"
    )
    started = []

    def start(*words, stderr=subprocess.PIPE):
        command = [build / "twillc", "tune", "k.yaml", *PLAIN, "-o", "r.json", *words]
        only_solving = no_gpu | {"TWILL_NVRTC": str(tmp_path)}
        started.append(Search(command, tmp_path, os.environ | only_solving, stderr))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()


def test_every_core_has_a_worker_and_one_may_crash(search):
    running, cores = search(), min(2, len(os.sched_getaffinity(0)))
    workers = wait_for(lambda: len(found := running.workers()) == cores and found)
    os.kill(workers[0], signal.SIGKILL)
    crashed = ("crashed", "its process was killed by a signal (Killed)")
    assert running.finish()[1] == [("predicted", None), crashed] and running.process.returncode == 0


def test_a_worker_that_hangs_is_ended_and_can_be_tried_again(search):
    running = search("-DBM=128", "--timeout=2")
    (worker,) = wait_for(running.workers)
    os.kill(worker, signal.SIGSTOP)
    assert running.finish()[1] == [("timed out", "its process took more than 2 s")] and not is_alive(worker)
    assert search("-DBM=128", "--timeout=300").finish()[1] == [("predicted", None)]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.quick_cases(1)
def test_a_killed_search_leaves_no_worker_and_resumes(search, ending):
    running = search("--jobs=1")
    wait_for(lambda: saved(running.result)["searched"])
    (worker,) = wait_for(running.workers)
    wait_for(lambda: has_worked(worker))  # and so has asked to die with its parent
    os.kill(worker, signal.SIGSTOP)
    running.process.send_signal(ending)
    assert running.finish()[1] == [("predicted", None)]
    wait_for(lambda: not is_alive(worker))
    error, candidates = search().finish()
    assert "had 1 of 2 combinations" in error and candidates == [("predicted", None)] * 2


def test_a_terminal_shows_progress(search):
    terminal, its_end = os.openpty()
    running = search("--jobs=1", stderr=its_end)
    os.kill(wait_for(running.workers)[0], signal.SIGSTOP)
    shown = b""
    while b"solving, 0 of 2" not in shown:
        assert select.select([terminal], [], [], 60)[0], shown
        shown += os.read(terminal, 1000)
    os.close(terminal)
    os.close(its_end)
