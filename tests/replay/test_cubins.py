"""The replay of cubins that are not ours: its arithmetic, its timing and its launch files."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
WORD = 2**32


@pytest.fixture(scope="session")
def cubins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cubins")
    source = Path(__file__).with_name("small_kernels.cu")
    for machine, arch in ("h100", "sm_90a"), ("b200", "sm_100a"):
        subprocess.run(
            ["nvcc", "-cubin", f"-arch={arch}", source, "-o", folder / f"{machine}.cubin"], check=True
        )
    return folder


@pytest.fixture
def files(cubins, tmp_path):
    def write(entry, block, *arguments, machine="h100"):
        launch = {"entry": entry, "grid": 1, "block": block, "arguments": arguments}
        (tmp_path / "launch.json").write_text(json.dumps(launch))
        return cubins / f"{machine}.cubin", tmp_path / "launch.json"

    return write


@pytest.fixture
def cycles_each(simulated, files):
    """Of the 256 instructions in a round."""

    def measure(entry, block, first, *options):
        short, long = (simulated(*files(entry, block, first, rounds), *options) for rounds in (2, 12))
        return (long["cycles"] - short["cycles"]) / 10 / 256

    return measure


def test_dependent_instructions_hide_behind_other_warps(cycles_each):
    assert cycles_each("dependent", 32, None) == pytest.approx(4, rel=0.05)
    assert cycles_each("dependent", 256, None) == pytest.approx(4, rel=0.05)
    assert cycles_each("dependent", 1024, None) >= 8, "a scheduler issues once in a cycle"


def test_the_special_function_unit_has_the_machines_rate(cycles_each):
    assert cycles_each("exponentials", 256, None) == pytest.approx(2 * 8, rel=0.05)
    assert cycles_each("exponentials", 256, None, "--set=machine.costs.sfu_rate=8") == pytest.approx(
        32, rel=0.05
    )


def test_blocks_that_share_an_sm_share_its_units(cycles_each):
    assert cycles_each("exponentials", 128, None, "--blocks=3") == pytest.approx(3 * 8, rel=0.05)


def test_warps_share_their_schedulers_tensor_core(cycles_each):
    """An MMA is 4,096 FLOP, and each of the four schedulers has a quarter of the rate."""
    assert cycles_each("warp_products", 512, None) == pytest.approx(4 * 4, rel=0.05)
    halved = cycles_each("warp_products", 512, None, "--set=machine.costs.mma_flops=2048")
    assert halved == pytest.approx(4 * 8, rel=0.05)


@pytest.mark.parametrize("stride, passes", [(1, 1), (8, 8), (33, 1)])
def test_bank_conflicts_take_shared_memory_longer(cycles_each, stride, passes):
    assert cycles_each("strided", 256, stride) == pytest.approx(8 * passes, rel=0.05)


def test_a_table_that_is_walked_hits_in_l1_seven_times_in_eight(simulated, files):
    walked, strided = (simulated(*files("lookups", 32, stride, 1, None))["cycles"] / 256 for stride in (1, 8))
    assert strided > 300 and strided - walked == pytest.approx(7 / 8 * (300 - 30), rel=0.05)


def test_a_division_takes_its_fast_path(simulated, files):
    found = simulated(*files("divisions", 32, None, 1))
    assert found["data_branches"] == 0 and found["cycles"] / 256 < 120


def hash_of_integers(a, b):
    def divide(x, y):
        return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)

    u, v = a % WORD, b % WORD
    wide, big = a * b, u << 20 | v
    picked = [u & 255, v & 255, u >> 8 & 255, v >> 8 & 255]
    terms = [divide(a, b), a - divide(a, b) * b, u // v, u % 7, divide(a, 11), u * v >> 32]
    terms += [wide >> (v & 63), big // (v | 1), (big + wide) >> 32, wide < big]
    terms += [min(a, b), max(u, v), abs(a), u << (v & 31), a >> (v & 31), (u & ~v) ^ 0x55]
    terms += [
        u.bit_count(),
        32 - u.bit_length(),
        int(f"{v:032b}"[::-1], 2),
        int.from_bytes(bytes(picked), "little"),
    ]
    terms += [(u + 2**15) % 2**16 - 2**15, u, u]
    total = 0
    for term in terms:
        total = (total * 31 + term) % WORD
    return total


@pytest.mark.sanitize
def test_integers_are_computed_as_in_c(twillc, simulated, files, machine):
    draw = random.Random(machine)
    for bits in 3, 12, 20, 31, 31:
        a, b = (draw.choice([-1, 1]) * draw.randrange(2, 2**width) for width in (31, bits))
        found = simulated(*files("integers", 32, a, b, hash_of_integers(a, b), machine=machine))
        assert (found["data_branches"], found["unknown_opcodes"]) == (0, [])
    wrong = files("integers", 32, a, b, hash_of_integers(a, b) ^ 1, machine=machine)
    assert "traps" in twillc("replay", *wrong, status=1).stderr


def test_a_long_loop_with_no_barrier_is_no_deadlock(simulated, files):
    assert simulated(*files("dependent", 32, None, 400))["cycles"] > 400_000


def test_lanes_part_and_meet(twillc, simulated, files, machine):
    assert simulated(*files("divergent", 64, 111, machine=machine))["finished"]
    assert "traps" in twillc("replay", *files("divergent", 64, 110, machine=machine), status=1).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("entry", ["lonely", "polling"])
def test_a_deadlock_names_each_warps_place(twillc, files, entry):
    error = twillc("replay", *files(entry, 32), status=1).stderr
    assert "the replay is stuck" in error and "warp 0 is at " in error


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "text, message",
    [
        ("grid: 1\nblock: 32", "name one under `entry`"),
        ("entry: nobody\ngrid: 1\nblock: 32", "no kernel 'nobody'"),
        ("entry: lonely\nblock: 32", "launch.yaml:1:1: error: a launch file needs `grid`"),
        ("entry: lonely\ngrid: 1\nblocks: 32", "did you mean 'block'"),
        ("entry: lonely\ngrid: 1\nblock: [64, 32]", "multiply to more than 1024"),
        ("entry: lonely\ngrid: 3\nblock: 32\ncluster: 2", "no whole number of these clusters"),
        ("entry: dependent\ngrid: 1\nblock: 32\narguments: [0]", "takes 2, of these sizes in bytes: 8 4"),
        ("entry: dependent\ngrid: 1\nblock: 32\narguments: [0, 0x100000000]", "parameter of 4 bytes"),
        ("entry: dependent\ngrid: 1\nblock: 32\narguments: [0.5, 1]", "parameter of 8 bytes"),
        ("entry: dependent\ngrid: 1\nblock: 32\narguments: [{bytes: ff}, 1]", "16 hexadecimal digits"),
    ],
)
def test_a_bad_launch_file(twillc, cubins, tmp_path, text, message):
    (tmp_path / "launch.yaml").write_text(text)
    error = twillc("replay", cubins / "h100.cubin", tmp_path / "launch.yaml", status=2).stderr
    assert message in error.replace("`block`", "'block'")


def test_misuse(twillc, files, tmp_path):
    cubin, launch = files("lonely", 32)
    (tmp_path / "cut.cubin").write_bytes(cubin.read_bytes()[:200])
    for words, message in [
        ([cubin], "needs a launch file"),
        ([launch, launch], "is no cubin"),
        ([tmp_path / "cut.cubin", launch], "nvdisasm cannot read"),
        ([cubin, launch, "-DM=1"], "applies only to kernel files"),
        ([cubin, launch, "--machine=b200"], "is for sm_90, and the machine is sm_100a"),
        ([cubin, launch, "-o", launch], "would replace the input"),
        (["examples/graphs/figure1.yaml"], "this is a graph"),
    ]:
        assert message in twillc("replay", *words, status=2).stderr
    missing = twillc("replay", cubin, launch, status=3, env={"TWILL_NVDISASM": str(tmp_path / "none")})
    assert "nvdisasm was not found" in missing.stderr
