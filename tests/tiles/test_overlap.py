"""One work tile's loop drains while the next one's fills."""

import json
from pathlib import Path

import pytest
from compiled import Compiled
from mutation import survivors

ROOT = Path(__file__).resolve().parents[2]
ATTENTION = ROOT / "examples/attention.yaml"
SEAM = "// The seam"
# On Blackwell a seam is one more copy of the loop, for which the instruction cache must have room.
ROOMY = "set=machine.costs.code_cache_kib=128"
COMPLETIONS = ["seeded", "earliest", "latest"]
# Sequences of 0, 1, 2 and 4 trips, so that loops of every kind meet, and empty ones lie between full ones.
STARTS = [0, 64, 64, 100, 228, 229, 229, 229, 470, 598, 662]


def lines_of_seams(cuda):
    found, indent = set(), None
    for number, text in enumerate(cuda.splitlines(), 1):
        indent = text[: text.index(SEAM)] if SEAM in text else indent
        indent = indent if indent and text.startswith(indent) else None
        found |= {number} if indent else set()
    return found


@pytest.mark.parametrize("way", ["static", "steal", "planned"])
@pytest.mark.quick_cases(1)
def test_loops_of_every_length_meet(build, tmp_path, machine, way):
    text = (ROOT / "examples/attention_packed.yaml").read_text()
    (tmp_path / "k.yaml").write_text(text.replace("[0, 300, 300, 301, 500]", str(STARTS)))
    options = f"machine={machine}", f"tiles={way}", ROOMY
    with Compiled(build, tmp_path / "k.yaml", *options, params="BN=64") as kernel:
        assert SEAM in kernel.cuda
        for seed, (sequences, longest) in enumerate(
            [(10, 128), (10, 256), (1, 64), (2, 64), (9, 128), (0, 1)]
        ):
            sizes = f"B={sequences} TOTAL=662 LONGEST={longest}"
            kernel.run(sizes, seed=seed, sms=1 + seed % 3, completion=COMPLETIONS[seed % 3])


def test_it_can_be_turned_off_and_the_schedule_stays(twillc, machine):
    words = [ATTENTION, f"--machine={machine}", "-DBM=128", "-DBN=64", "--max-stages=2", f"--{ROOMY}"]
    assert SEAM in twillc(*words).stdout
    assert SEAM not in twillc(*words, "--no-overlap").stdout
    solved = [json.loads(twillc(*words, "--emit=json", *more).stdout) for more in ([], ["--no-overlap"])]
    assert solved[0]["ii"] == solved[1]["ii"]


def test_a_seam_gives_a_group_no_empty_stage_that_would_crowd_the_cache(twillc):
    words = [ATTENTION, "--machine=b200", "-DBM=128"]
    assert SEAM in twillc(*words, f"--{ROOMY}").stdout
    assert SEAM not in twillc(*words).stdout


@pytest.mark.ci
def test_each_wait_and_signal_of_a_seam_is_needed(build, tmp_path):
    runs = [(f"H=7 SQ=129 SK={keys}", when) for keys in (60, 150) for when in ("latest", "earliest")]
    with Compiled(build, ATTENTION, params="BN=64 D=64") as kernel:
        count, alive = survivors(kernel, runs, tmp_path, lines_of_seams(kernel.cuda))
    assert count >= 8 and not alive
