"""`twillc calibrate`: its probes' machine code, their run in the emulator, and the file that it writes."""

import re
import shutil
import subprocess

import pytest
import sass
import yaml

needs_toolkit = pytest.mark.skipif(
    not shutil.which("nvcc") or not shutil.which("nvdisasm"), reason="needs nvcc and nvdisasm"
)


@pytest.fixture(scope="module")
def h100(root):
    return yaml.safe_load((root / "machines" / "h100.yaml").read_text())


def disassembled(root, folder, arch):
    cubin = folder / "probes.cubin"
    options = ["-std=c++17", f"-gencode=arch=compute_{arch},code=sm_{arch}", "-cubin", "-o", cubin]
    done = subprocess.run(["nvcc", *options, root / "src/runtime/probes.cu"], capture_output=True, check=True)
    assert not done.stderr + done.stdout, "no warning, and no C75nn"
    return sass.disassemble(cubin)


@pytest.fixture(scope="module")
def machine_code(root, tmp_path_factory):
    return disassembled(root, tmp_path_factory.mktemp("probes"), "90a")


@needs_toolkit
def test_blackwells_mmas_stand_between_the_clocks(root, tmp_path):
    text = disassembled(root, tmp_path, "100a")
    for probe, count in {"mma_rate": 8, "mma_latency": 8, "mma_issue": 4}.items():
        code = sass.read_sass(text, f"probe_{probe}")
        opcodes = " ".join(step.opcode.split(".")[0] for step in code.instructions)
        stretches = [part.count("UTCHMMA") for part in re.split("CS2U?R", opcodes)]
        assert max(stretches[1:-1]) == sum(stretches) == count


@needs_toolkit
@pytest.mark.parametrize(
    ("probe", "opcode", "count", "others"),
    [
        ("fma_rate", "FFMA", 512, 3),
        ("alu_rate", "FMNMX", 512, 3),
        ("sfu_rate", "MUFU.EX2", 512, 3),
        ("shuffle_rate", "SHFL", 512, 3),
        ("alu_latency", "FFMA", 512, 3),
        ("sfu_latency", "MUFU.EX2", 512, 3),
        ("shuffle_latency", "SHFL", 512, 3),
        ("shared_rate", "LDS.128", 64, 131),
        ("shared_latency", "LDS", 64, 3),
        ("barrier_arrive", "SYNCS.ARRIVE", 64, 4),
        ("named_barrier", "BAR", 64, 8),
        ("l2_rate", "UTMALDG", 1, 40),
        ("load_latency", "UTMALDG", 1, 30),
        ("mma_rate", "HGMMA.64x128x16", 8, 30),
        ("mma_latency", "HGMMA.64x128x16", 8, 30),
        ("mma_issue", "HGMMA.64x128x16", 4, 24),
    ],
)
def test_a_round_holds_what_it_times(machine_code, probe, opcode, count, others):
    (loop,) = sass.innermost_loops(sass.read_sass(machine_code, f"probe_{probe}"), re.compile(opcode))
    assert loop.count(re.compile(opcode)) == count and len(loop.trip) <= count + others
    timed = [re.findall(r"\bR\d+", step.operands) for step in loop.trip if step.opcode.startswith(opcode)]
    if count >= 64 and probe.endswith("latency"):
        assert all(first[0] in second[1:] for first, second in zip(timed, timed[1:], strict=False))
    if probe == "mma_issue":
        order = [
            step.opcode[:5] for step in loop.trip if re.match("CS2R|HGMMA|WARPGROUP.DEPBAR", step.opcode)
        ]
        assert order == ["CS2R"] * 2 + ["HGMMA"] * 4 + ["CS2R", "WARPG"]


@needs_toolkit
def test_each_wait_is_a_poll_and_a_branch(machine_code):
    """Each is a loop of its own, so the round is not an innermost one."""
    code = sass.read_sass(machine_code, "probe_barrier_wait")
    opcodes = " ".join(step.opcode.split(".")[0] for step in code.instructions)
    between_clocks = max(opcodes.split("CS2R"), key=lambda part: part.count("SYNCS")).split()
    assert between_clocks.count("SYNCS") == 64 and len(between_clocks) <= 2 * 64 + 16


@pytest.mark.sanitize
def test_the_emulator_runs_every_probe_and_measures_nothing(twillc, root, machine):
    done = twillc("calibrate", "--device=emulator", f"--machine={machine}")
    assert yaml.safe_load(done.stdout) == yaml.safe_load((root / f"machines/{machine}.yaml").read_text())
    assert done.stdout.startswith("# Nothing here was measured") and "# measured" not in done.stdout
    assert "19 probes ran, and 0 figures were measured" in done.stderr


@pytest.mark.sanitize
def test_figures_follow_the_cycles(twillc, mock_gpu, h100, tmp_path):
    """Every round of the mock takes 2,100 cycles of 2/3 ns, after 1,000 that must cancel."""
    path = tmp_path / "mock.yaml"
    done = twillc("calibrate", "-o", path, env=mock_gpu | {"MOCK_CUDA_CYCLES": "2100"})
    machine = yaml.safe_load(path.read_text())
    rates = dict.fromkeys(["fma_rate", "alu_rate", "sfu_rate", "shuffle_rate"], 128)
    measured = {"sms": 114, "clock_mhz": 1500, "mma_flops": 2048, "load_latency": 2100, **rates}
    measured |= dict.fromkeys(["alu_latency", "sfu_latency", "shuffle_latency"], 4)
    measured |= dict.fromkeys(["shared_latency", "barrier_wait", "barrier_arrive", "named_barrier"], 33)
    measured["mma_latency"] = 2100 - 1024
    plausible = {key: value for key, value in measured.items() if 1 / 16 < value / h100["costs"][key] <= 16}
    bandwidth = h100["bandwidth"] | {"smem": 256, "l2": 16}
    assert machine == h100 | {"costs": h100["costs"] | plausible, "bandwidth": bandwidth}
    for key, source in re.findall(r"(\w+): \d+ +# (\w+)", path.read_text().partition("costs:")[2]):
        assert source == ("measured" if key in plausible else "kept")
    assert "not released" not in done.stderr
    twillc("examples/gemm.yaml", f"--machine={path}")


def test_blackwells_mmas_are_larger(twillc, mock_gpu):
    env = mock_gpu | {"MOCK_CUDA_CYCLES": "2100", "MOCK_CUDA_MAJOR": "10"}
    costs = yaml.safe_load(twillc("calibrate", "--machine=b200", env=env).stdout)["costs"]
    assert (costs["mma_flops"], costs["mma_latency"]) == (8192, 2100 - 1024)


def test_readings_of_nothing_are_not_taken(twillc, mock_gpu, h100):
    machine = yaml.safe_load(twillc("calibrate", env=mock_gpu).stdout)
    assert machine == h100 | {"costs": h100["costs"] | {"sms": 114}}


def test_no_gpu_writes_no_file(twillc, mock_gpu, tmp_path):
    twillc("calibrate", "-o", tmp_path / "m.yaml", status=3, env=mock_gpu | {"MOCK_CUDA_NO_DEVICE": "1"})
    assert not list(tmp_path.iterdir())
