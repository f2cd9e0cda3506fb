"""Files as editors and other programs save them give the same result, and slips get a suggestion."""

import json
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
GEMM = (ROOT / "examples/gemm.yaml").read_text()
GRAPH = """\
name: "small 🙂"
machine: wide.yaml
ops:
  a: {cycles: 2000, unit: tc, issue: 4}
  b: {cycles: 2000, unit: tc, issue: 8}
edges:
  - {from: a, to: b, blocking: true}
"""
MACHINE = "units: {tc: 2}\ngroups: 2\nin_order: true\n"


def as_json(text, **options):
    return json.dumps(yaml.safe_load(text), **options)


WAYS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "markers": lambda text: f"%YAML 1.2\n---\n{text}...".encode(),
    "block": lambda text: yaml.dump(yaml.safe_load(text), sort_keys=False, width=20).encode(),
    "quoted": lambda text: yaml.dump(yaml.safe_load(text), sort_keys=False, default_style='"').encode(),
    "json": lambda text: as_json(text).encode(),
    "json with tabs": lambda text: as_json(text, indent="\t").encode("utf-8-sig"),
    "truth": lambda text: text.replace("true", "TRUE").encode(),
    "point": lambda text: text.replace("2000", "2000.0").replace("tc: 2", "tc: 2.").encode(),
    "exponent": lambda text: text.replace("2000", "2e3").encode(),
    "grouped": lambda text: text.replace("2000", "2_000").replace("256", "2_56").encode(),
    "bases": lambda text: text.replace("2000", "0x7D0").replace("issue: 8", "issue: 0o10").encode(),
    "merged": lambda text: (
        text.replace("a: {cyc", "a: &a {cyc").replace("b: {cycles: 2000, unit: tc", "b: {<<: *a").encode()
    ),
}


@pytest.mark.sanitize
@pytest.mark.parametrize("way", WAYS)
def test_graphs_and_machines(twillc, tmp_path, way):
    (tmp_path / "g.yaml").write_bytes(WAYS[way](GRAPH))
    (tmp_path / "wide.yaml").write_bytes(WAYS[way](MACHINE))
    written = yaml.safe_load(twillc(tmp_path / "g.yaml", "--emit=graph").stdout)
    assert written == yaml.safe_load(GRAPH) | {"machine": yaml.safe_load(MACHINE)}


def test_kernels(twillc, tmp_path):
    expected = twillc("examples/gemm.yaml").stdout
    for way, save in WAYS.items():
        (tmp_path / "k.yaml").write_bytes(save(GEMM))
        assert twillc(tmp_path / "k.yaml").stdout == expected, way


@pytest.mark.sanitize
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_errors_read_the_same_in_each_encoding(twillc, tmp_path, encoding):
    text = GEMM.replace("prev(acc))", "prev(ac))  # é 🙂")
    expected = twillc("-", stdin=text, status=2).stderr.replace("<stdin>", "k.yaml")
    data = ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)
    (tmp_path / "k.yaml").write_bytes(data)
    assert twillc("k.yaml", cwd=tmp_path, status=2).stderr == expected
    (tmp_path / "k.yaml").write_bytes(data + b"\xd8")
    assert twillc("k.yaml", cwd=tmp_path, status=2).stderr.startswith(f"k.yaml:{text.count(chr(10)) + 1}:1: ")


@pytest.mark.sanitize
def test_places_after_escapes(twillc):
    text = json.dumps({"name": "🙂\\ud83d\\ude42🙂", "ops": {"a": {"cycels": 1}}})
    assert twillc("-", stdin=text, status=2).stderr.startswith(f"<stdin>:1:{text.index('cycels')}: ")
    written = twillc("-", "--emit=graph", stdin=text.replace("cycels", "cycles")).stdout
    assert yaml.safe_load(written)["name"] == "🙂\\ud83d\\ude42🙂"


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mma(", "MMA(", "did you mean 'mma'?"),
        ("mma(", "dot(", "did you mean 'mma'?"),
        ("store(", "stroe(", "did you mean 'store'?"),
        ("prev(acc)", "prev(ac)", "did you mean 'acc'?"),
        ("{acc: 0}", "{Acc: 0}", "did you mean 'acc'?"),
        ("{acc: 0}", "{acc: -Infinity}", "did you mean 'inf'?"),
        ("load(A", "load(a", "did you mean 'A'?"),
        ("cdiv(K, BK)", "cdiv(K, bk)", "did you mean 'BK'?"),
        ("bf16", "BF16", "did you mean 'bf16'?"),
        ("bf16", "float16", "did you mean 'f16'?"),
        ("loop:", "tune: {Bn: [64]}\nloop:", "did you mean 'BN'?"),
        ("loop:", "machine: H100\nloop:", "did you mean 'h100'?"),
        ("loop:", "// the loop\nloop:", "a comment starts with '#'"),
    ],
)
def test_slips_in_a_kernel(twillc, old, new, message):
    assert message in twillc("-", stdin=GEMM.replace(old, new, 1), status=2).stderr


# Of NumPy, PyTorch, Triton and CUDA. Each is near in spelling to a function here that means something else.
OTHER_FUNCTIONS = """
    cosh sinh tan atan atanh cumsum cummax cummin colprod rowmean rowprod argmax amax amin mean
    log10 logit exp10 expm1 erfc erfinv cbrt rcbrt sort prod pow roll cat div fma mix add logsigmoid
    f64 i16 u32 e3m4
"""


def test_no_suggestion_means_something_else(twillc):
    edits = [("mma(", f"{name}(") for name in OTHER_FUNCTIONS.split()]
    edits += [("bf16", name) for name in ("f64", "i16", "i4", "u32", "e3m4")]
    edits += [("loop:", f"machine: {name}\nloop:") for name in ("a100", "h200", "b100", "b300")]
    for old, new in edits:
        error = twillc("-", stdin=GEMM.replace(old, new, 1), status=2).stderr
        assert "did you mean" not in error and ("unknown" in error or "not built in" in error), error


def test_slips_in_json(twillc):
    text = json.dumps(yaml.safe_load(GEMM), indent=2)
    assert "a comment starts with '#'" in twillc("-", stdin="// a comment\n" + text, status=2).stderr
    error = twillc("-", stdin=text.replace('"gemm"', '"\\u001b[32mgemm"'), status=2).stderr
    assert "is not a name" in error and "\x1b" not in error and "in quotes" not in error


def settings(*pairs):
    return ["examples/graphs/figure1.yaml", "--emit=graph", *(f"--set={pair}" for pair in pairs)]


@pytest.mark.sanitize
def test_settings_change_the_machine_in_order(twillc):
    pairs = ["units.tc=5", "regs=9", "units.tc=3", "memories={m: 4}", "memories.m=6", "regs=null", "groups=2"]
    machine = yaml.safe_load(twillc(*settings(*(f"machine.{pair}" for pair in pairs))).stdout)["machine"]
    assert machine == {"units": {"tc": 3, "sfu": 1}, "memories": {"m": 6}, "groups": 2}


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("groups=2", "--set:1:1: error: write it as machine.KEY=VALUE"),
        ("machine.groups=", "write it as machine.KEY=VALUE"),
        ("machine.gruops=2", "--set:1:9: error: unknown key 'gruops' in a machine; did you mean 'groups'?"),
        ("machine.reg=null", "did you mean 'regs'?"),
        ("machine.unit.tc=2", "did you mean 'units'?"),
        (
            "machine.units.sf=2",
            "--set:1:15: error: the machine has no 'sf' under 'units'; did you mean 'sfu'?",
        ),
        ("machine.memories.smem=2", "to add a name, set the whole map"),
        ("machine.groups=17", "--set:1:16: error: 'groups' must be from 1 to 16"),
        ("machine.units={", "--set:"),
    ],
)
def test_bad_settings(twillc, pair, message):
    assert message in twillc(*settings(pair), status=2).stderr
