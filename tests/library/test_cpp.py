"""examples/cpp, under both of its build systems."""

import os
import shutil
from pathlib import Path

import pytest

RIGHT = "gemm: 0 of 7200 elements are wrong\ngemm_narrow: 0 of 7200 elements are wrong\n"


@pytest.fixture(scope="module")
def toolkit():
    home = Path(shutil.which("nvcc") or "/").resolve().parent.parent
    if not (home / "lib64/libcudart.so").exists():
        pytest.skip("needs a whole CUDA toolkit")
    return home


@pytest.mark.parametrize("system", ["meson", "cmake"])
@pytest.mark.parametrize("machine", ["h100", pytest.param("b200", marks=pytest.mark.slow)])
@pytest.mark.quick_cases(1)
def test_two_kernels_link_into_one_program(shell, root, build, toolkit, tmp_path, system, machine):
    if not shutil.which(system):
        pytest.skip(f"needs {system}")
    source, env = root / "examples/cpp", {"PATH": f"{build}:{os.environ['PATH']}"}
    arguments = {
        "meson": ["setup", f"-Dmachine={machine}", tmp_path, source],
        "cmake": ["-GNinja", f"-DTWILL_MACHINE={machine}", "-S", source, "-B", tmp_path],
    }
    shell(system, *arguments[system], env=env)
    shell("ninja", "-C", tmp_path, "-j1", env=env)
    symbols = shell("nm", tmp_path / "multiply")
    assert " T gemm_launch" in symbols and " T gemm_narrow_launch" in symbols
    printed = shell(tmp_path / "multiply", status=None)
    assert printed == RIGHT or printed.startswith("CUDA: ")  # with no such GPU


def test_the_program_is_right_in_the_emulator(shell, twillc, root, build, toolkit, tmp_path):
    for name in ("gemm.cu", "gemm.h", "gemm.ptx"):
        twillc("examples/gemm.yaml", "-o", tmp_path / name)
    twillc("examples/gemm.yaml", "--name=gemm_narrow", "-o", tmp_path / "gemm_narrow.h")
    options = ["-Wall", "-Wextra", "-Werror", "-isystem", toolkit / "include", "-I.", "-I", root / "src"]
    shell("cc", *options, "-DKERNEL=gemm_kernel", "-c", root / "tests/library/cudart_memory.c", cwd=tmp_path)
    sources = [root / "examples/cpp/main.cpp", "-xc++", "gemm.cu", "-xnone", "cudart_memory.o"]
    shell("c++", "-std=c++17", *options, *sources, build / "libtwill.a", cwd=tmp_path)
    assert shell(tmp_path / "a.out", cwd=tmp_path) == RIGHT
