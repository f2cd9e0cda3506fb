"""Program files under each command."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
STACK, LLAMA = "examples/programs/mlp_stack.yaml", "examples/programs/llama.yaml"
TEXT = (ROOT / STACK).read_text().replace("../gemm", "examples/gemm")
TWO_SHIFTS = """
name: two
sizes: {R: 64}
tensors:
  X: {type: f32, shape: [R, 32]}
  Y: {type: f32, shape: [R, 32]}
  S: {type: f32, shape: [R, 32], scratch: true}
steps:
  - {kernel: tests/programs/kernels/shift.yaml, with: {X: X, Y: S, DOWN: 0}}
  - {kernel: tests/programs/kernels/shift.yaml, with: {X: S, Y: Y, DOWN: 12}}
"""


@pytest.mark.parametrize("launches", ["one", "each"])
def test_the_stack_is_its_formula(twillc, tmp_path, machine, launches):
    rng = np.random.default_rng(0)
    x = rng.integers(-1, 2, (8, 256)).astype("f4")
    up, down = np.zeros((2, 512, 256), "f4"), np.zeros((2, 256, 512), "f4")
    for weights in (*up, *down):  # one 1 or -1 in each row, so that every value is exact
        weights[np.arange(len(weights)), rng.integers(0, weights.shape[1], len(weights))] = rng.choice(
            [-1, 1], len(weights)
        )
    words = [
        f"--machine={machine}",
        f"--launches={launches}",
        "--draws=normal",
        "--out",
        f"X={tmp_path}/result.npy",
    ]
    for name, array in {"X": x, "UP": up, "DOWN": down}.items():
        np.save(tmp_path / f"{name}.npy", array)
        words += ["--in", f"{name}={tmp_path / name}.npy"]
    twillc("run", STACK, *words)
    assert (np.load(tmp_path / "result.npy") == x @ up[0].T @ down[0].T @ up[1].T @ down[1].T).all()
    twillc("run", STACK, *words, "--stop-after=2")
    assert (np.load(tmp_path / "result.npy") == x @ up[0].T @ down[0].T).all()


def test_one_launch_is_one_kernel_whose_code_does_not_grow(twillc):
    cuda = twillc(STACK).stdout
    assert re.findall(r"__global__ .* (\w+)\(", cuda) == ["mlp_stack_kernel", "mlp_stack_kernel_unaligned"]
    assert twillc(STACK, "-DLAYERS=80", "-DT=300").stdout == cuda


def test_a_record_waits_only_for_the_work_tiles_that_it_reads(twillc):
    report = twillc("explain", "-", "--sms=8", stdin=TWO_SHIFTS).stdout
    waits = dict(re.findall(r"step 2 shift, work tile (\d), after (.*)", report))
    assert (
        waits["0"] == "#1 to #2"
        and waits["5"] == "#6 to #7"
        and waits["6"] == "#7"
        and waits["7"] == "#0 to #1"
    )


def test_a_loaded_index_waits_for_the_whole_step(twillc):
    text = TWO_SHIFTS.replace(
        "shift.yaml, with: {X: S, Y: Y, DOWN: 12", "gather.yaml, with: {X: S, Y: Y, ROW: ROW"
    )
    report = twillc(
        "explain", "-", "--sms=8", stdin=text.replace("steps:", "  ROW: {type: i32, shape: [R]}\nsteps:")
    ).stdout
    assert set(re.findall(r"step 2 gather, work tile \d, after (.*)", report)) == {"#0 to #7"}


EDITS = {
    "the wait": ("            await();", ";", "race on|unwritten"),
    "the sync after it": ("await();\n        __syncthreads();", "await();", "race on|unwritten"),
    "the wait's fence": ('asm volatile("fence.acq_rel.gpu;" ::: "memory");', "", "no release and acquire"),
    "the signal": ("queue.signal(own);", ";", "deadlock"),
    "the signal's release": ("st.release.gpu", "st.relaxed.gpu", "no release and acquire"),
    "the proxy fence": ('asm volatile("fence.proxy.async;" ::: "memory");', "", "fence.proxy.async"),
    "the wait for stores": (
        'asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");',
        "",
        "race on|unwritten",
    ),
    "the barriers' end": ("queue.invalidate(barriers);", ";", "mbarrier.inval"),
    "the last sync": ('"memory");\n        __syncthreads();', '"memory");', "race on|unwritten|mbarrier"),
}


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.quick_cases(2)
def test_what_is_taken_out_is_caught(twillc, tmp_path, name):
    """Threads store the first step's rows, and TMA the second's. The last step has no loader."""
    old, new, report = EDITS[name]
    text = TWO_SHIFTS.replace("Y: S, DOWN: 0", "Y: S, DOWN: 0, BM: 1") + (
        "  - {kernel: tests/programs/kernels/product.yaml, with: {X: Y, Y: S, W: W, BM: 64}}\n"
        "  - {kernel: tests/programs/kernels/update.yaml, with: {X: S, Y: Y}}\n"
        "  - {zero: S}\n"
    )
    text = text.replace("steps:", "  W: {type: f16, shape: [32, 32]}\nsteps:")
    cuda = twillc("-", stdin=text).stdout
    assert old in cuda
    (tmp_path / "edited.cu").write_text(cuda.replace(old, new))
    done = twillc(
        "run", "-", f"--source={tmp_path}/edited.cu", "--sms=4", "--draws=normal", stdin=text, status=1
    )
    assert re.search(report, done.stderr.partition("error:")[2].partition("\n")[0]), done.stderr


def test_unaligned_tensors_and_no_work(twillc):
    assert (
        "mlp_stack_kernel_unaligned"
        in twillc("run", STACK, "--offset=1", "--draws=normal", "-DLAYERS=1").stdout
    )
    twillc("run", STACK, "-DLAYERS=0", "--draws=normal")
    twillc("run", STACK, "-DT=0", "--draws=normal")


@pytest.mark.sanitize
def test_every_command_takes_a_program(twillc, tmp_path):
    twillc(STACK, "-o", tmp_path / "both.json")
    assert [step["name"] for step in json.loads((tmp_path / "both.json").read_text())["steps"]] == [
        "mlp_stack_1_gemm",
        "mlp_stack_2_gemm",
    ]
    assert twillc("verify", STACK, tmp_path / "both.json").stdout == "valid\n"
    assert twillc(STACK, f"--schedule={tmp_path}/both.json").stdout == twillc(STACK).stdout
    assert "mlp_stack_plan(" in twillc(STACK, "--emit=header").stdout
    assert twillc(STACK, "--emit=listing").stdout.count("steady state") >= 2
    assert "name: mlp_stack_2_gemm" in twillc(STACK, "--step=2", "--emit=graph").stdout
    predicted = json.loads(twillc("bench", STACK, "--predict", "--format=json").stdout)["predicted"]
    rows = json.loads(twillc("compare", STACK, "--format=json").stdout)["rows"]
    assert [row["predicted ms"] for row in rows] == pytest.approx(
        [predicted["one_ms"], predicted["each_ms"]], 1e-3
    )
    assert re.match(r"line 13, gemm: BM: 8, BN: 64, BK: \d+\n", twillc("tune", STACK).stdout)


def test_each_step_is_replayed(twillc):
    assert twillc("replay", STACK).stdout.count("simulated") >= 2


@pytest.mark.sanitize
def test_pictures_show_the_queues_the_waits_and_the_critical_path(twillc):
    picture = ElementTree.fromstring(twillc(STACK, "--emit=svg").stdout)
    boxes = [box for box in picture.iter("{http://www.w3.org/2000/svg}rect") if len(box)]
    assert len(boxes) == 2 * (8 + 4) and sum(box.get("stroke") == "black" for box in boxes) == 4
    events = [
        event for event in json.loads(twillc(STACK, "--emit=trace").stdout)["traceEvents"] if "cat" in event
    ]
    path = [event for event in events if event["cat"] == "critical"]
    assert all(a["ts"] + a["dur"] < b["ts"] for a, b in zip(path, path[1:], strict=False)) and len(path) == 4
    assert path[-1]["ts"] + path[-1]["dur"] == max(event["ts"] + event["dur"] for event in events)
    assert any(event["cat"] == "wait" for event in events)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "old, new, message",
    [
        ("C: H, BN: 64", "BN: 64", "13:44: error: 'with' must give gemm a tensor for 'C'"),
        ("A: X,", "A: XX,", "the program has no tensor 'XX'"),
        ("C: H, BN:", "C: H, BNN:", "gemm has no tensor, param, size or scalar 'BNN'; did you mean 'BN'?"),
        ('"UP[l]"', "UP", "'UP' has 3 dimensions and is given 0 indices, but gemm takes 2 dimensions as 'B'"),
        ('"UP[l]"', '"UP[l + 1]"', "dimension 0 of 'UP' is 2, so it has no index 2"),
        ('"UP[l]"', '"UP[l / 2]"', "computed with integers alone"),
        ('"UP[l]"', '"UP[0:1]"', "and no range"),
        (
            "[LAYERS, 512, 256]",
            "[LAYERS, 512, 128]",
            "dimension 2 of 'UP' is 128, but as 'B' of gemm it must be 256",
        ),
        ("H: {type: bf16", "H: {type: f16", "'H' is f16, but gemm takes bf16 as 'C'"),
        ("C: H, BN: 64", "C: H, BN: l", "'BN' is a param of gemm, so it may use only params"),
        ("C: H, BN: 64", "C: H, BN: 4096", "in the step on line 13"),
        ("to: LAYERS", "to: l", "the index 'l' has a value only inside its loop"),
        ("index: l", "index: T", "'T' is already defined on line 3"),
        ("to: LAYERS", "too: LAYERS", "unknown key 'too'"),
        ("[T, 256]}", "[T, 256], tile: [8, 8]}", "unknown key 'tile'"),
        ("examples/gemm.yaml", "nowhere.yaml", "13:18: error: cannot read"),
        ("examples/gemm.yaml", STACK, "no graph or program"),
        ("LAYERS: 2}", "LAYERS: 2000000000}", "is too large"),
    ],
)
def test_mistakes_are_named(twillc, old, new, message):
    assert old in TEXT
    assert message in twillc("-", stdin=TEXT.replace(old, new, 1), status=2).stderr


def test_a_step_may_not_write_what_it_reads_under_another_name(twillc):
    text = TWO_SHIFTS.replace("X: S, Y: Y", "X: S, Y: S")
    assert "'X' and 'Y' of shift are the same memory" in twillc("-", stdin=text, status=2).stderr


def test_options_that_do_not_apply_are_refused(twillc, tmp_path):
    assert "--step=N takes one" in twillc(STACK, "--split=2", status=2).stderr
    assert "only 2 steps" in twillc(STACK, "--step=3", status=2).stderr
    assert "applies only to programs" in twillc("examples/gemm.yaml", "--launches=each", status=2).stderr
    (tmp_path / "gemm.yaml").write_text(kernel := (ROOT / "examples/gemm.yaml").read_text())
    (tmp_path / "stack.yaml").write_text(TEXT.replace("examples/", ""))
    assert "would replace the input" in twillc("stack.yaml", "-o", "gemm.yaml", cwd=tmp_path, status=2).stderr
    assert (tmp_path / "gemm.yaml").read_text() == kernel


@pytest.mark.slow
@pytest.mark.parametrize("launches", ["one", "each"])
def test_llama_runs_without_spills(twillc, machine, launches):
    assert "no spills" in twillc("run", LLAMA, f"--machine={machine}", f"--launches={launches}").stdout


@pytest.mark.slow
def test_steps_with_turns_on_the_tensor_cores_follow_one_another(twillc, machine):
    text = """
        name: twice
        tensors:
          X: {type: f16, shape: [1, 2, 300, 128]}
          Y: {type: f16, shape: [1, 2, 300, 128]}
        steps:
          - index: n
            to: 2
            steps:
              - {kernel: examples/attention.yaml, with: {Q: X, K: X, V: X, O: Y}}
              - {kernel: examples/attention.yaml, with: {Q: Y, K: Y, V: Y, O: X, BN: 64}}
    """
    twillc("run", "-", f"--machine={machine}", "--sms=3", "--draws=normal", stdin=text)
