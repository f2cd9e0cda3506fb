"""`run` catches wrong kernels: its draws, its test for a common error, and --expect."""

import numpy as np
import pytest
from edits import EXAMPLES, GOAL, share_caught

# The example, an edit of its file, and sizes at which the edit moves no element far on normal data.
WRONG = [
    ("attention", "< SK", "<= SK", "SK=1000"),
    ("attention_softcap", "j * BN + cols(BN) < SK", "j * BN + cols(BN) < SK + BN", "SK=1020"),
    ("attention_fp8", "j * BN + cols(BN) < SK", "j * BN + cols(BN) < SK + BN", "SK=1000"),
    ("attention_fp8", "/ l, 0)", "/ l, 0) * 1.05", ""),
    ("attention_fp8", "DESCALE[h, 2]", "DESCALE[h, 1]", ""),
    ("attention_sinks", "l: 1,", "l: 0,", "H=1"),
    ("linear_cross_entropy", "word == target", "word == target and word < BV", ""),
]


@pytest.mark.parametrize(("name", "old", "new", "sizes"), WRONG, ids=[case[0] for case in WRONG])
@pytest.mark.quick_cases(1)
def test_a_wrong_kernel_fails(twillc, root, tmp_path, name, old, new, sizes):
    path, defines = root / "examples" / f"{name}.yaml", [f"-D{size}" for size in sizes.split()]
    assert old in path.read_text()
    twillc("-", "-o", tmp_path / "wrong.cu", stdin=path.read_text().replace(old, new))
    done = twillc("run", path, *defines, f"--source={tmp_path / 'wrong.cu'}", "--no-checks", status=1)
    assert "WRONG" in done.stdout and "error: wrong result" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_a_right_kernel_passes_on_a_truncating_tensor_core(twillc, path, machine):
    report = twillc("run", path, f"--machine={machine}", "--device=emulator", "--truncate").stdout
    assert "draws: normal, alternating, paired, wide\n" in report and "NaN" not in report


@pytest.mark.ci
def test_some_edits_of_the_gemms(build):
    assert share_caught(build, [path for path in EXAMPLES if "gemm" in path.stem], count=2) > GOAL


@pytest.mark.slow
def test_many_edits_of_each_example(build):
    assert share_caught(build, EXAMPLES, count=12, seed=1) > GOAL


GEMM = ["examples/gemm.yaml", "-DBN=64", "-DM=64", "-DN=64", "-DK=64"]


@pytest.fixture
def expect(twillc, tmp_path):
    """Runs GEMM on float64 inputs, which it rounds, and expects `formula(a, b)`."""
    a, b = np.random.default_rng(0).standard_normal((2, 64, 64))

    def run(formula, *options, status):
        for name, values in {"a": a, "b": b, "c": formula(a, b)}.items():
            np.save(tmp_path / f"{name}.npy", values)
        files = [f"--in=A={tmp_path}/a.npy", f"--in=B={tmp_path}/b.npy", f"--expect=C={tmp_path}/c.npy"]
        done = twillc("run", *GEMM, *files, *options, status=status)
        return done.stdout + done.stderr

    return run


@pytest.mark.sanitize
def test_expect_takes_an_exact_formula(expect):
    report = expect(lambda a, b: a @ b.T, status=0)
    assert "C against --expect: ok" in report and "draws: normal\n" in report


@pytest.mark.sanitize
def test_expect_finds_a_forgotten_transpose(expect):
    report = expect(lambda a, b: a @ b, status=1)
    assert "C: ok" in report and "unexpected result: C[0, 0]" in report


def test_expect_finds_an_error_that_each_element_alone_could_have(expect):
    assert "the elements of C share an error" in expect(lambda a, b: a @ b.T * 1.004, status=1)


def test_expect_refuses_an_input_and_another_shape(expect, tmp_path):
    assert "does not write 'A'" in expect(np.add, f"--expect=A={tmp_path}/a.npy", status=2)
    assert "has the shape [64]" in expect(lambda a, _: a[0], status=2)


def test_attention_meets_its_formula(twillc, tmp_path):
    q, k, v = np.random.default_rng(1).standard_normal((3, 1, 1, 70, 40))
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(40))
    for name, values in {"Q": q, "K": k, "V": v, "O": weights @ v / weights.sum(-1, keepdims=True)}.items():
        np.save(tmp_path / f"{name}.npy", values)
    files = [f"--in={name}={tmp_path}/{name}.npy" for name in "QKV"]
    sizes = ["-DH=1", "-DSQ=70", "-DSK=70", "-DD=40"]
    twillc("run", "examples/attention.yaml", *sizes, *files, f"--expect=O={tmp_path}/O.npy")


def test_an_example_of_floats_repeats(twillc, tmp_path):
    sizes = ["-DH=3", "-DSQ=8", "-DSK=8", "--draws=normal"]
    twillc("run", "examples/attention_fp8.yaml", *sizes, f"--out=DESCALE={tmp_path}/d.npy")
    first, second, third = np.load(tmp_path / "d.npy")
    assert (first != second).all() and (first == third).all()


def test_a_nan_is_remarked_on(twillc, tmp_path):
    np.save(tmp_path / "a.npy", np.where(np.arange(64)[:, None] == 5, np.nan, np.ones((64, 64))))
    report = twillc("run", *GEMM, f"--in=A={tmp_path}/a.npy").stdout
    assert (
        "warning: the file itself gives NaN on these inputs, in 64 of 4096 elements, from C[5, 0] on"
        in report
    )


@pytest.mark.sanitize
def test_draws_are_chosen_by_name(twillc, tmp_path):
    report = twillc("run", *GEMM, "--draws=wide,alternating", f"--out=B={tmp_path}/b.npy").stdout
    assert "draws: alternating, wide\n" in report
    assert np.load(tmp_path / "b.npy").mean() == pytest.approx(-1, abs=0.1)
    assert "not 'narrow'" in twillc("run", *GEMM, "--draws=normal,narrow", status=2).stderr


@pytest.mark.parametrize(
    "options",
    [
        "--machine=kept -o kept",
        "--schedule=kept -o kept",
        "--source=kept -o kept",
        "--in A=kept -o kept",
        "--in A=kept --out C=./kept",
        "--in A=kept --out A=kept",
        "--expect C=kept --out C=kept",
        "--out C=k.yaml",
    ],
)
def test_no_output_replaces_an_input(twillc, root, tmp_path, options):
    files = {"k.yaml": (root / GEMM[0]).read_text(), "kept": (root / "machines/h100.yaml").read_text()}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert (
        "would replace the input" in twillc("run", "k.yaml", *options.split(), cwd=tmp_path, status=2).stderr
    )
    assert files == {name: (tmp_path / name).read_text() for name in files}


def test_no_output_replaces_the_machine_that_the_file_names(twillc, root, tmp_path):
    (tmp_path / "k.yaml").write_text((root / GEMM[0]).read_text() + "machine: m.yaml\n")
    (tmp_path / "m.yaml").write_text((root / "machines/h100.yaml").read_text())
    assert "would replace the input" in twillc("k.yaml", "-o", "m.yaml", cwd=tmp_path, status=2).stderr


@pytest.mark.slow
def test_a_rare_flip_of_a_rounding_is_no_wrong_result(twillc):
    report = twillc("run", "tests/runtime/flipped_rounding.yaml", "--seed=100173", "--sms=1").stdout
    assert "T19: ok" in report
