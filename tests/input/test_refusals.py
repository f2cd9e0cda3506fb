"""Past each stated limit, input is refused in a CPU second and under a memory cap. Outputs stay whole."""

import io
import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
GEMM = (ROOT / "examples/gemm.yaml").read_text()
# The longest file that may be read makes whatever rescans it slow.
PADDING = ("#" * 99 + "\n") * 9000


def kernel(lines, head=""):
    body = "".join(f"    {name}: {text}\n" for name, text in lines.items())
    return f"name: k\ntensors: {{}}\nloop:\n  index: j\n  to: 1\n{head}  ops:\n{body}"


def nest(depth):
    return {"index": f"j{depth}", "to": 1, **({"loop": nest(depth - 1)} if depth > 1 else {"ops": {}})}


def graph(**keys):
    return json.dumps({"ops": {"a": {"cycles": 1}}, **keys})


def names(count, value):
    return {f"v{i}": value for i in range(count)}


def bomb(first, link):
    levels = (f"k{i}: &k{i} " + link(", ".join([f"*k{i - 1}"] * 9)) for i in range(1, 30))
    return f"k0: &k0 {first}\n" + "\n".join(levels)


def never_settles(terms):
    """Every pass of typing finds another shape for x."""
    lines = {f"v{i}": terms.format(i=i) for i in range(1300)} | {"x": "hcat(prev(x), cols(1))"}
    return kernel(lines, "  init:\n" + "".join(f"    {name}: 0\n" for name in lines))


FILES = {
    "1048576 bytes": "a: " + "x" * 2**20,
    "more than 32 deep": "[" * 10**6,
    "nested more than 32": "- " * 400000,
    "100000 nodes": bomb("[1]", lambda items: f"[{items}]"),
    "more than 100000": bomb("{a: 1}", lambda items: f"{{<<: [{items}]}}"),
    "nodes once aliases": "[" + "1," * 400000 + "]",
    "bytes of text": kernel({"a": "&a " + "x" * 900000, **names(2000, "*a")}),
    "256 ops": graph(ops=names(20000, {"cycles": 1})),
    "4096 edges": graph(edges=[{"from": "a", "to": "a", "distance": 1}] * 10000),
    "1024 uses": graph(ops={"a": {"cycles": 1, "uses": [{"unit": "tc"}] * 30000}}),
    "256 rings": graph(rings=names(257, {"memory": "smem", "slot": 1})),
    "256 names": graph(machine={"units": names(45000, 1)}),
    "from 1 to 16": graph(machine={"groups": 17}),
    "from 0 to 16,": graph(edges=[{"from": "a", "to": "a", "distance": 17}]),
    "from 0 to 16777216": graph(ops={"a": {"cycles": 2**24 + 1}}),
    "from 1 to 8 extents": GEMM.replace("[M, K]", str([1] * 9)),
    "at most 4 deep": json.dumps({"name": "k", "tensors": {}, "loop": nest(5)}),
    "number of trips": GEMM.replace("prev(acc)", "prev(acc, 17)"),
    "from 1 to 1048576": GEMM.replace("BM: 128", "BM: 1048577"),
    "1048576": kernel({"a": "rows(65536) + cols(65536)"}),
    "2048 names": kernel(names(45000, 1)),
    "200 characters": kernel({"x" * 201: 1}),
    "8192 terms": PADDING + kernel(names(2000, "1 + 2 + 3")),
    "terms in all": kernel({"a": "min(" + (" " * 100 + "1,") * 9000 + ")"}),
    "more than 64 deep": PADDING + kernel({"a": "(" * 100000}),
    "1000 operators": PADDING + kernel({"a": "1" + " + 1" * 20000}),
    "from trip to trip": PADDING + never_settles("prev(v{i}) + prev(v{i})"),
    "changes from trip": PADDING + never_settles("unknown_function_{i}(1) + unknown_name_{i}"),
}


@pytest.fixture
def limited(build, tmp_path):
    def run(*words, limits):
        def limit():
            for kind, most in {resource.RLIMIT_CORE: 0, **limits}.items():
                resource.setrlimit(kind, (most, most))

        command = [build / "twillc", *words]
        return subprocess.run(command, preexec_fn=limit, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.fixture
def refusal(limited):
    def run(*words):
        done = limited(*words, limits={resource.RLIMIT_CPU: 1, resource.RLIMIT_AS: 256 << 20})
        assert done.returncode == 2, done.stderr
        return done.stderr

    return run


@pytest.mark.parametrize("message", FILES)
def test_files(refusal, tmp_path, message):
    (tmp_path / "f.yaml").write_text(FILES[message])
    assert message in refusal("f.yaml").splitlines()[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("run -DM=2000000 -DK=2000000", "holds at most 536870912 elements"),
        ("run -DM=2147483647 -DN=2147483647", "may have at most 2147483647"),
        ("run -DM=2147483648", "from 0 to 2147483647"),
        ("bench -DM=1000000 -DN=1000000", "at most 16777216"),
        ("run --in A=/dev/zero", "not a .npy file"),
        ("run --source=/dev/zero", "larger than the limit"),
        ("run --machine=/dev/zero", "larger than the limit"),
        ("run --schedule=/dev/zero", "larger than the limit"),
        ("run --tuned=/dev/zero", "must be a regular file"),
        ("run --max-stages=33", "from 1 to 32"),
    ],
)
def test_options(refusal, options, message):
    assert message in refusal(*options.split(), ROOT / "examples/gemm.yaml")


@pytest.mark.parametrize(
    ("shape", "message"), [((2**16, 2**16), "-D M=65536 -D K=65536 would fit"), ((256, 512), "it has more")]
)
def test_huge_tensor_files(refusal, tmp_path, shape, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    os.truncate(tmp_path / "a.npy", header.tell() + 2**34)  # a hole, which takes no room
    assert message in refusal("run", ROOT / "examples/gemm.yaml", "--in=A=a.npy")


def test_limits_of_tuning(refusal, tmp_path):
    (tmp_path / "r.json").write_text('{"format": "twill-tune", "x": ' + "[" * 10**6)
    assert "depth" in refusal("r.json")
    os.truncate(tmp_path / "r.json", 2**34)
    assert "larger than the limit of 268435456 bytes" in refusal("r.json")
    (tmp_path / "k.yaml").write_text(GEMM + f"tune: {{BM: {list(range(40000))}, BN: {list(range(40000))}}}")
    assert "more than 10000 combinations" in refusal("tune", "k.yaml")


def test_a_deep_schedule(refusal, tmp_path):
    (tmp_path / "s.json").write_text("[" * 10**6)
    assert "depth" in refusal("verify", ROOT / "examples/graphs/figure1.yaml", "s.json")


def test_a_kill_in_the_midst_of_writing_leaves_nothing_new(limited, tmp_path):
    """The kernel kills a process whose file passes its limit, here after the first 4,096 bytes."""
    (tmp_path / "old.cu").write_text("kept")
    for name in ("old.cu", "new.cu"):
        done = limited(ROOT / "examples/gemm.yaml", "-o", name, limits={resource.RLIMIT_FSIZE: 4096})
        assert done.returncode in (-signal.SIGXFSZ, 2)
    assert os.listdir(tmp_path) == ["old.cu"] and (tmp_path / "old.cu").read_text() == "kept"


@pytest.mark.parametrize(
    "words",
    [
        "-o old",
        "run --device=emulator --out=C=old",
        "tune -DBM=64 -DBK=64 -o old",
        "tune -DBM=64 -DBK=64 --csv=old",
    ],
)
def test_a_write_that_fails_part_way_keeps_the_old_file(build, tmp_path, words):
    """With its signal ignored, the limit on a file's size fails a write as a full disk does."""
    (tmp_path / "old").write_text("kept")
    script = 'trap "" XFSZ; ulimit -f 1; exec "$@"'
    command = [
        "sh",
        "-c",
        script,
        "sh",
        build / "twillc",
        *words.split(),
        ROOT / "examples/gemm.yaml",
        "-DBN=64",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "cannot write old: File too large" in done.stderr
    assert os.listdir(tmp_path) == ["old"] and (tmp_path / "old").read_text() == "kept"
