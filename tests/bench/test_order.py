"""Waits, signals and MMAs stand in the machine code where the schedule put them."""

import re
import shutil
import subprocess
from pathlib import Path

import order
import pytest
from sass import disassemble, read_sass

pytestmark = pytest.mark.skipif(not shutil.which("nvdisasm"), reason="needs nvdisasm")
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
QUICK = [("attention_paged", "h100"), ("attention", "b200")]
CASES = [
    pytest.param(path.stem, machine, marks=[] if (path.stem, machine) in QUICK else pytest.mark.slow)
    for path in sorted(EXAMPLES.glob("*.yaml"))
    for machine in ("h100", "b200")
]


def furthest(events):
    return max(event.distance for event in events)


@pytest.mark.parametrize("name, machine", CASES)
def test_every_event_is_in_place(twillc, tmp_path, name, machine):
    words = [EXAMPLES / f"{name}.yaml", f"--machine={machine}"]
    twillc(*words, "-o", tmp_path / "k.cubin")
    events, ordered = order.check(twillc(*words).stdout, read_sass(disassemble(tmp_path / "k.cubin")))
    assert ordered and furthest(events) <= order.GOAL


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_without_the_pins_they_move(twillc, tmp_path):
    cuda = twillc(EXAMPLES / "attention.yaml", "--machine=b200", "-DBM=256").stdout
    cuda = re.sub(r"tw::keep_order\(tiles\);", ";", cuda)
    (tmp_path / "k.cu").write_text(cuda)
    flags = ["-std=c++17", "-arch=sm_100a", "-cubin", "-lineinfo", "-DTWILL_NO_UNALIGNED_ENTRY"]
    subprocess.run(["nvcc", *flags, tmp_path / "k.cu", "-o", tmp_path / "k.cubin"], check=True)
    events, _ = order.check(cuda, read_sass(disassemble(tmp_path / "k.cubin")))
    assert furthest(events) > 4 * order.GOAL


def test_two_wgmmas_that_have_changed_places_are_seen(twillc, tmp_path):
    twillc(EXAMPLES / "attention.yaml", "-o", tmp_path / "k.cubin")
    cuda = twillc(EXAMPLES / "attention.yaml").stdout
    swapped = re.sub(
        r"do_(s_mma|o)\(trip", lambda call: "do_o(trip" if call[1] != "o" else "do_s_mma(trip", cuda
    )
    code = read_sass(disassemble(tmp_path / "k.cubin"))
    assert order.check(cuda, code)[1] and not order.check(swapped, code)[1]
