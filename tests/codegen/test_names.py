"""A user's names stay text, whatever C++, CUDA or the generator uses them for."""

import json
import re
import subprocess

import pytest

KEYWORDS = "class int float new this template return void const auto namespace switch case do restrict asm"
MACROS = (
    "NULL EOF NAN INFINITY errno stdin linux unix M_PI INT_MAX CUDA_VERSION __LINE__ _Bool assert offsetof I"
)
GENERATED = "tile tiles warp shared trip ri ci tw threadIdx t0 t1 trips_done tiles_done chunk tx staging"
LAUNCHER = (
    "args stream maps tensors parameters error dim3 size_t int64_t cudaStream_t main printf"
    " x x_ring x_strides do_x"
)
OP_NAMES = [
    'a"b',
    "line\nbreak",
    "back\\",
    "*/ end",
    "né 名",
    "%s%n",
    "??/",
    "a.b",
    "a_b",
    "9",
    "int",
    "tile",
    "\r",
    "@role",
]


def renamed(root, names):
    """examples/attention.yaml, with one of the 16 names for each of these of its own."""
    own = ["H", "SQ", "SK", "scale", "Q", "K", "V", "O", "h", "i", "j", "q", "k", "m", "p", "o"]
    table = dict(zip(own, names, strict=True))
    text = (root / "examples/attention.yaml").read_text().split("\n", 1)[1]
    return re.sub(r"\b\w+\b", lambda word: table.get(word[0], word[0]), text), table


@pytest.mark.parametrize(
    "reverse", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["forwards", "backwards"]
)
@pytest.mark.parametrize("names", [KEYWORDS, MACROS, GENERATED, LAUNCHER], ids=lambda names: names.split()[0])
@pytest.mark.quick_cases(2)
def test_a_kernel_with_awkward_names(twillc, root, cuda_headers, tmp_path, names, reverse):
    text, table = renamed(root, names.split()[:: -1 if reverse else 1])
    options = ["-DBM=64", "-DBN=32", "-DD=32", f"-D{table['SQ']}=70", f"-D{table['SK']}=70"]
    report = twillc("run", "-", *options, "-o", tmp_path / "k.cu", stdin=text).stdout
    assert f"{table['O']}: ok" in report
    twillc("-", *options, "-o", tmp_path / "k.h", stdin=text)
    subprocess.run(["c++", "-fsyntax-only", *cuda_headers, "-xc++", tmp_path / "k.cu"], check=True)
    subprocess.run(["cc", "-fsyntax-only", *cuda_headers, "-xc", tmp_path / "k.h"], check=True)


@pytest.mark.sanitize
@pytest.mark.parametrize("name", ['*/ "x"\n#error\\', "class", "tw"], ids=["text", "keyword", "namespace"])
def test_a_graph_with_awkward_names(twillc, name):
    """The ops take turns on two groups, so that each has a ring too."""
    ops = {op: {"cycles": 1, "group": number % 2} for number, op in enumerate(OP_NAMES)}
    edges = [{"from": a, "to": b} for a, b in zip(OP_NAMES, OP_NAMES[1:], strict=False)]
    graph = {"name": name, "machine": {"groups": 2}, "ops": ops, "edges": edges}
    assert "tokens: ok" in twillc("run", "-", "--trips=3", stdin=json.dumps(graph)).stdout


@pytest.mark.parametrize(("includes", "member"), [("#include <complex.h>", "I_"), ("", "I")])
def test_a_size_that_a_callers_header_defines(twillc, root, cuda_headers, tmp_path, includes, member):
    twillc(
        "-", "-o", tmp_path / "k.h", stdin=re.sub(r"\bK\b", "I", (root / "examples/gemm.yaml").read_text())
    )
    (tmp_path / "main.c").write_text(f'{includes}\n#include "k.h"\ngemm_args args = {{.{member} = 3}};\n')
    subprocess.run(
        ["cc", "-fsyntax-only", "-Wall", "-Werror", *cuda_headers, tmp_path / "main.c"], check=True
    )
