"""On Blackwell a thread may hold a whole row. Every access and reduction then has another form."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

B200 = "--machine=b200"
WHOLE = "--choose=row.threads=1"

# Beside an MMA: a loaded tile of any type and direction, each kind of reduction, and each way to store.
EVERYTHING = """
name: everything
params: {{BN: 64}}
sizes: {{M: 200, K: 192}}
tensors:
  A: {{type: bf16, shape: [M, 64], tile: [128, 64]}}
  B: {{type: bf16, shape: [K, 64], tile: [BN, 64]}}
  V: {{type: {values}, shape: [K, 64], tile: [BN, 64]}}
  X: {{type: {type}, shape: [M, K], tile: [128, BN]}}
  T: {{type: {type}, shape: [K, M], tile: [BN, 128]}}
  ROWS: {{type: {result}, shape: [M, K], tile: [128, BN]}}
  SCATTERED: {{type: {result}, shape: [M, K], tile: [128, BN]}}
  TURNED: {{type: bf16, shape: [64, M], tile: [64, 128]}}
  SUMS: {{type: f32, shape: ["cdiv(M, 128)", K], tile: [BN]}}
grid: {{i: "cdiv(M, 128)"}}
before:
  a: load(A[i * 128, 0])
loop:
  index: k
  to: cdiv(K, BN)
  init: {{top: -1000, total: 3, o: 0}}
  ops:
    s: mma(a, load(B[k * BN, 0]).T) / 8 + load(X[i * 128, k * BN]) - load(T[k * BN, i * 128]).T
    top: max(prev(top), rowmax(s))
    total: prev(total) + rowsum(s)
    plain: store(ROWS[i * 128, k * BN], {result}(s))
    scattered: store(SCATTERED[M - 1 - i * 128 - rows(128), k * BN], {result}(rowcumsum(s) / 8))
    sums: store(SUMS[i, k * BN], colsum(s))
    o: mma({operand}(tanh(s)), {operand}(load(V[k * BN, 0])), prev(o) / 2)
after:
  out: store(TURNED[0, i * 128], bf16(o + top + total / 8).T)
"""

FORMS = {
    "halves": {"type": "f16", "operand": "bf16", "values": "bf16", "result": "f16"},
    "words": {"type": "f32", "operand": "e4m3", "values": "e4m3", "result": "f32"},
    "bytes": {"type": "e4m3", "operand": "f16", "values": "f16", "result": "e4m3"},
    "integers": {"type": "i8", "operand": "f16", "values": "i8", "result": "bf16"},
}


def kernel_file(tmp_path, form):
    path = tmp_path / "everything.yaml"
    path.write_text(EVERYTHING.format(**FORMS[form]))
    return path


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sizes", ["--offset=0", "-DK=100 --offset=1", "-DBN=32"])
@pytest.mark.quick_cases(2)
def test_every_form_is_right(twillc, tmp_path, form, sizes):
    done = twillc("run", kernel_file(tmp_path, form), B200, WHOLE, "--draws=normal", *sizes.split())
    assert done.stdout.count(": ok") == 4


def test_those_forms_use_every_wrapper(twillc, tmp_path):
    code = "".join(twillc(kernel_file(tmp_path, form), B200, WHOLE).stdout for form in FORMS)
    wrappers = re.split(r"\n//- .*\n", (ROOT / "src/target/blackwell/whole_rows.cuh").read_text())[1:]
    assert [wrapper[:200] for wrapper in wrappers if wrapper.strip() not in code] == []


@pytest.mark.parametrize("weights", ["e4m3", "i8"])
def test_bytes_are_read_16_at_a_time(twillc, weights):
    """Pair by pair, the rows of a warp meet in the same banks, and a trip can take twice as long."""
    text = (ROOT / "examples/gemm.yaml").read_text().replace("A: {type: bf16", f"A: {{type: {weights}")
    options = B200, WHOLE, "--choose=acc.a=private", "--emit=ptx"
    ptx = twillc("-", *options, stdin=text.replace("mma(a,", "mma(bf16(a),")).stdout
    assert "ld.shared.v4" in ptx and not re.search(r"ld\.shared\.[ub]16", ptx)


@pytest.mark.parametrize("name", ["attention", "attention_fp8"])
def test_a_softmax_needs_no_shuffle(twillc, name):
    def shuffles(*options):
        return "__shfl_xor" in twillc(f"examples/{name}.yaml", B200, *options).stdout

    assert not shuffles()
    assert shuffles("--choose=row.threads=4")


def test_vectors_along_the_rows_keep_four_threads_for_each(twillc):
    choices = twillc("examples/attention_backward.yaml", B200, "--dump=choices").stdout
    assert "row.threads: 4, of 4 1" in choices


@pytest.mark.parametrize("name", ["gemm_w4a16", "attention_backward", "attention_packed"])
@pytest.mark.quick_cases(1)
def test_an_example_is_right_with_whole_rows(twillc, name):
    assert ": ok" in twillc("run", f"examples/{name}.yaml", B200, WHOLE, "--draws=normal").stdout


def test_exponentials_are_packed_before_the_wait_for_tensor_memory(twillc):
    listing = twillc("examples/attention.yaml", B200, "--emit=listing").stdout
    steady = listing[listing.index("steady state") :]
    assert steady.index("o.pack.0") < steady.index("wait for o.a.0.empty")
