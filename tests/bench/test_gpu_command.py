"""tools/gpu-test, from a packed folder, with the emulator standing in for a GPU."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

SMALL_CASE = "examples/graphs/figure1.yaml --trips=1"
UNDER_TOOLS = [f"--only={tool} examples/gemm.yaml" for tool in ("memcheck", "synccheck", "racecheck")]


@pytest.fixture(scope="module")
def pack(build, root, tmp_path_factory):
    """It is moved once it is made, to a path with a space."""
    folder = tmp_path_factory.mktemp("pack")
    subprocess.run(
        [sys.executable, root / "tools/gpu-test", f"--build={build}", "--pack", folder / "new"], check=True
    )
    return (folder / "new").rename(folder / "a pack")


class Command:
    def __init__(self, pack, folder):
        self.pack, self.folder, self.results = pack, folder, folder / "results"

    def start(self, *options, device="emulator", env=None):
        command = [sys.executable, self.pack / "tools/gpu-test", "results", f"--device={device}", *options]
        environment = {**os.environ, "PYTHONPATH": "", **(env or {})}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **pipes)

    def run(self, *options, status=0, **keywords):
        process = self.start(*options, **keywords)
        output = process.communicate()[0]
        assert process.returncode == status, output
        return output

    def sanitizer(self, script):
        """One that misbehaves is how a case is made to fault or hang."""
        path = self.folder / "sanitizer"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return f"--sanitizer={path}"

    def report(self):
        return json.loads((self.results / "report.json").read_text())

    def statuses(self):
        return {
            case["name"]: case["status"] for case in self.report()["cases"] if case["status"] != "left out"
        }


@pytest.fixture
def command(pack, tmp_path):
    return Command(pack, tmp_path)


def test_a_pack_is_small_and_needs_no_library_of_the_machine(pack):
    assert sum(path.stat().st_size for path in pack.rglob("*")) < 40 << 20
    assert not [path for path in pack.rglob("*") if path.is_symlink()]
    loader = [
        pack / "build/runtime/ld.so",
        "--library-path",
        f"{pack}/build/runtime:{pack}/build/lib",
        "--list",
    ]
    for program in ("bin/twillc", "bin/launch_job", "libtwill.so"):
        listing = subprocess.run(
            [*loader, pack / "build" / program], capture_output=True, text=True, check=True
        )
        found = [line for line in listing.stdout.splitlines() if "=>" in line]
        assert found and all(f"=> {pack}/build/" in line for line in found)


def test_a_rehearsal(command, machine):
    chosen = ["probes:", "correctness: examples/gemm.yaml -DM=100", "calibration:", "bench examples/gemm"]
    output = command.run(f"--machine={machine}", *(f"--only={text}" for text in chosen))
    assert "no GPU took part, and no speed was measured" in output
    assert (
        output.partition("**Emulated")[2].partition("The whole")[0].strip()
        in (command.results / "report.md").read_text()
    )
    report, statuses = command.report(), command.statuses()
    assert report["figures"] == "emulated" and not report["speeds"]
    assert {"tma_edges", "pairs" if machine == "b200" else "wgmma", "twillc calibrate"} <= set(statuses)
    assert [name for name, status in statuses.items() if status != "ok"] == []
    with zipfile.ZipFile(command.results / "recordings.zip") as recordings:
        assert len(recordings.namelist()) == sum(case["stage"] == "probes" for case in report["cases"])
    assert "costs:" in (command.results / "machine.yaml").read_text()


@pytest.mark.ci
def test_a_fault_a_crash_and_a_hang_lose_no_other_result(command):
    script = (
        "case $1 in *memcheck) echo '``` bad read'; exit 1;; *synccheck) sleep 600;; *) kill -SEGV $$;; esac"
    )
    options = [command.sanitizer(script), *UNDER_TOOLS, f"--only={SMALL_CASE}", "--timeout=8"]
    assert "1 passed, 3 went wrong" in command.run(*options, status=1)
    assert list(command.statuses().values()) == ["ok", "failed", "hung", "crashed"]
    assert "````\n``` bad read\n````" in (command.results / "report.md").read_text()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.quick_cases(1)
def test_an_ended_run_leaves_no_process_and_resumes(command, ending):
    log, stuck = command.folder / "log", command.folder / "stuck"
    hang_once = f"if [ ! -e {stuck} ]; then echo $$ > {stuck}; exec sleep 600; fi"
    script = f"echo $1 >> {log}; case $1 in *synccheck) {hang_once};; esac"
    options = [command.sanitizer(script), *UNDER_TOOLS, "--jobs=1"]
    process = command.start(*options)
    while not (stuck.exists() and stuck.read_text()):
        assert process.poll() is None
        time.sleep(0.02)
    assert "another run is writing" in command.run(*options, status=2)
    process.send_signal(ending)
    process.communicate()
    assert list(command.statuses().values()) == ["ok"]

    assert "resuming" in command.run(*options)
    assert list(command.statuses().values()) == ["ok"] * 3 and len(command.report()["runs"]) == 2
    assert log.read_text().split() == [f"--tool={tool}check" for tool in ("mem", "sync", "sync", "race")]
    sleeper = Path("/proc", stuck.read_text().strip(), "cmdline")
    assert not sleeper.exists() or not sleeper.read_text()


def test_the_budget_ends_a_case_and_leaves_it_for_the_next_run(command):
    command.run(command.sanitizer("sleep 600"), UNDER_TOOLS[0], "--minutes=0.05", "--timeout=600", status=3)
    assert (
        command.statuses() == {} and "the run ended before it" in (command.results / "report.md").read_text()
    )


def test_no_folder_of_anything_else_is_written_to(command, root):
    command.results.mkdir()
    (command.results / "report.json").write_text("mine")
    assert "is not empty" in command.run(status=2)
    packing = subprocess.run(
        [sys.executable, root / "tools/gpu-test", "--pack", command.results], capture_output=True
    )
    assert packing.returncode == 2 and b"not an empty folder" in packing.stderr
    assert [path.read_text() for path in command.results.iterdir()] == ["mine"]


def test_a_report_is_of_one_machine(command):
    command.run(command.sanitizer("true"), UNDER_TOOLS[0])
    assert "its machine is h100, not b200" in command.run("--machine=b200", status=2)


def test_what_is_missing_is_named_and_nothing_is_written(command):
    assert "there is no GPU to use" in command.run(device="gpu", env={"CUDA_VISIBLE_DEVICES": ""}, status=3)
    assert "TWILL_NVRTC names /absent" in command.run(env={"TWILL_NVRTC": "/absent"}, status=3)
    assert "no case contains 'nothing such'" in command.run("--only=nothing such", status=2)
    assert not command.results.exists()


def test_a_wrong_result_from_the_driver_fails(command, mock_gpu):
    """The mock is a GPU whose kernels do nothing."""
    command.run("--only=correctness: examples/gemm.yaml --offset=1", device="gpu", env=mock_gpu, status=1)
    report = command.report()
    (case,) = [case for case in report["cases"] if case["status"] == "failed"]
    assert "wrong result" in case["detail"] and report["device"]["machine"] == "h100"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_launchers_build(command):
    command.run("--only=C++", "--timeout=300", status=3)
    assert "was built, and needs a GPU" in (command.results / "report.md").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_the_cases_that_need_pytorch(command):
    command.run("--only=PyTorch", "--only=speed:", "--minutes=30", "--timeout=300")
    others = [name for name, status in command.statuses().items() if status != "ok" and "triton" not in name]
    assert others == ["PyTorch, on a side stream", "PyTorch, in a cuda graph"]
