"""What users stored or wrote with a release still works. Each release's files have a folder here."""

import ctypes
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from launchers import SMS, build_launcher
from plans import struct_of

FIRST = Path(__file__).resolve().parent / "0.1.0"
GEMM_SIZES = ["-DM=100", "-DN=72", "-DK=200"]


def schedule_of(twillc, *arguments):
    return json.loads(twillc(*arguments, "--emit=json").stdout)


def groups_of(schedule):
    return {name: op["group"] for name, op in schedule["ops"].items()}


def order_of(schedule, group):
    """Within a trip of the steady state."""
    ops = [
        (op["start"] % schedule["ii"], name) for name, op in schedule["ops"].items() if op["group"] == group
    ]
    return [name for _, name in sorted(ops)]


@pytest.mark.parametrize("name", ["gemm", "attention", "attention_bias"])
def test_a_kernel_runs_with_its_schedule_and_machine_file(twillc, name, machine):
    stored = FIRST / f"{name}.{machine}.json"
    problem = [FIRST / f"{name}.yaml", f"--machine={FIRST / machine}.yaml", f"--schedule={stored}"]
    assert (
        groups_of(schedule_of(twillc, *problem)).items() >= groups_of(json.loads(stored.read_text())).items()
    )
    twillc("run", *problem, "--device=emulator", "--draws=normal")


def test_a_graph_keeps_its_schedule(twillc):
    assert twillc("verify", FIRST / "figure1.yaml", FIRST / "figure1.json").stdout == "valid\n"


def test_under_other_costs_a_schedule_keeps_its_groups_and_order(twillc):
    stored = FIRST / "attention.h100.json"
    problem = [FIRST / "attention.yaml", f"--schedule={stored}", "--set", "machine.costs.sfu_latency=400"]
    assert "its groups and order are kept" in twillc(*problem).stderr
    old, new = json.loads(stored.read_text()), schedule_of(twillc, *problem)
    assert groups_of(new) == groups_of(old) and new["ops"] != old["ops"]
    for group in (0, 1):
        assert " ".join(order_of(new, group)) in " ".join(2 * order_of(old, group))
    twillc("run", *problem, "--draws=normal")


def test_a_schedule_of_other_ops_still_compiles(twillc, tmp_path):
    schedule = json.loads((FIRST / "gemm.h100.json").read_text())
    schedule["ops"] = {f"old.{name}": op for name, op in schedule["ops"].items()}
    (stored := tmp_path / "gemm.json").write_text(json.dumps(schedule))
    assert "solved anew" in twillc(FIRST / "gemm.yaml", f"--schedule={stored}").stderr

    stored.write_text(json.dumps(schedule | {"twill_version": twillc("--version").stdout.split()[1]}))
    assert "old." in twillc(FIRST / "gemm.yaml", f"--schedule={stored}", status=1).stderr


def test_a_result_of_tune_builds_and_prints(twillc):
    stored = FIRST / "gemm.tuned.json"
    best = json.loads(stored.read_text())["candidates"][0]
    assert groups_of(schedule_of(twillc, stored)) == groups_of(best["schedule"])
    twillc("run", stored, *GEMM_SIZES)
    assert re.search(r"^ +1 +128 +128 +64 ", twillc("tune", stored).stdout, re.MULTILINE)


def test_a_generated_file_can_still_be_checked(twillc):
    twillc("run", FIRST / "gemm.yaml", "-DBN=64", *GEMM_SIZES, f"--source={FIRST / 'gemm.cu'}")


def test_a_caller_of_the_old_header_launches_a_new_kernel(twillc, build, tmp_path):
    launcher = build_launcher(twillc, build, tmp_path, FIRST / "gemm.yaml", "-DBN=64")
    launcher.struct = struct_of((FIRST / "gemm.h").read_text())
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 72, 40)).astype(float)
    error, _, results = launcher.launch({"A": a, "B": b, "C": np.ones((72, 72))}, padding=8, M=72, N=72, K=40)
    assert error == 0 and (results["C"] == a @ b.T).all()


def test_a_stored_plan_of_work_tiles_runs(twillc, build, tmp_path):
    """Each sequence's values are its number, and so must its results be."""
    launcher = build_launcher(twillc, build, tmp_path, FIRST / "attention_packed.yaml", "--tiles=planned")
    struct, library = struct_of((FIRST / "attention_packed.h").read_text()), launcher.library
    starts = np.int32([0, 300, 300, 301, 500])
    values = np.repeat(np.float16([1, 2, 3, 4]), 64 * np.diff(starts))
    zeros, plan = np.zeros_like(values), np.fromfile(FIRST / "attention_packed.plan", np.uint32)
    arrays = {"START": starts, "Q": zeros, "K": zeros, "V": values, "O": zeros, "workspace": plan}

    library.mock_open(launcher.ptx.encode(), b"attention_packed_kernel", SMS)
    addresses = {name: library.mock_upload(x.ctypes, ctypes.c_size_t(x.nbytes)) for name, x in arrays.items()}
    arguments = struct(**addresses, B=4, H=1, TOTAL=500, LONGEST=300, scale=1, sms=3)
    error = launcher.function(ctypes.byref(arguments), None)
    result = np.empty_like(values)
    library.mock_download(result.ctypes, ctypes.c_uint64(addresses["O"]), ctypes.c_size_t(result.nbytes))
    library.mock_close()
    assert error == 0 and (result == values).all()


def test_a_program_of_the_old_header_runs_on_the_new_library(build, root, tmp_path):
    link = [f"-L{build}", f"-Wl,-rpath,{build}", "-ltwill"]
    subprocess.run(["cc", f"-I{FIRST}", FIRST / "schedule.c", *link, "-o", tmp_path / "a.out"], check=True)
    done = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True, check=True, cwd=tmp_path)
    assert done.stdout.startswith("ii 2 in 2 stages\n")

    def declarations(header):
        text = subprocess.run(["cc", "-E", "-P", header], capture_output=True, text=True, check=True).stdout
        return {" ".join(found.split()) for found in re.findall(r"[^;{}]*\btwill_\w+\([^;]*;", text)}

    old = declarations(FIRST / "twill.h")
    assert len(old) > 20 and old <= declarations(root / "include/twill.h")


@pytest.mark.parametrize(
    "line", (FIRST / "options.txt").read_text().splitlines(), ids=lambda line: line.split()[0]
)
def test_a_command_keeps_its_options(twillc, line):
    command, *options = line.split()
    offered = twillc(*([] if command == "compile" else [command]), "--help").stdout
    assert set(options) <= set(re.findall("--[a-z-]+", offered))
