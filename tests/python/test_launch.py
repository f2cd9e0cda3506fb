"""Launches on a GPU, as far as the mock of libcuda can tell. Its device memory is the host's."""

import os
import re
import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, sys, numpy, twill
from twill._native import View

def launch(kernel, *arrays, device=0, workspace=0):
    stream, native = ctypes.create_string_buffer(1024), kernel._native
    views = [View(a.ctypes.data, "bfloat16", a.shape, [s // 2 for s in a.strides]) for a in arrays]
    try:
        native.launch(native.pack(views, [None] * 3, []), device, ctypes.addressof(stream), workspace)
    except twill.Error as error:
        print(type(error).__name__, error)
    else:
        line = stream.value.decode()
        for a in arrays:
            place = f"base={a.ctypes.data} columns={a.shape[1]} rows={a.shape[0]} pitch={a.strides[0]}"
            line = line.replace(place, "in place")
        print(line)

def matrix(rows, columns, pitch=None):
    return numpy.zeros((rows, pitch or columns), "u2")[:, :columns]

gemm = twill.compile("examples/gemm.yaml", eval(sys.argv[1]))
exec(sys.argv[2])
del gemm
"""


@pytest.fixture
def launches(environment, mock_gpu, root):
    def run(calls, options=None, **env):
        command = [sys.executable, "-c", PROGRAM, repr(options), calls]
        done = subprocess.run(
            command, env=os.environ | environment | mock_gpu | env, cwd=root, capture_output=True, text=True
        )
        assert not done.stderr  # where the mock reports what was not released
        return done.stdout.splitlines()

    return run


def test_the_callers_memory_and_stream_are_used(launches):
    assert launches(
        "launch(gemm, matrix(100, 50, 72), matrix(8, 50, 56), matrix(100, 8, 24))\n"
        "launch(gemm, matrix(4096, 8), matrix(4096, 8), matrix(4096, 4096))\n"
        "launch(gemm, matrix(0, 8), matrix(8, 8), matrix(0, 8))"
    ) == [
        "gemm_kernel grid=1 cluster=0 dependent=0 modules=1 allocations=0 in place",
        "gemm_kernel grid=114 cluster=2 dependent=0 modules=1 allocations=0 in place",
        "",
    ]


def test_unaligned_tensors_load_the_other_entry_point_once(launches):
    aligned = "launch(gemm, matrix(8, 8), matrix(8, 8), matrix(8, 8))\n"
    unaligned = "launch(gemm, matrix(8, 8), matrix(7, 8), matrix(8, 7, 8))\n"
    assert [
        re.sub(" grid.* (modules=.).*", r" \1", line) for line in launches(2 * (aligned + unaligned))
    ] == [
        "gemm_kernel modules=1",
        "gemm_kernel_unaligned modules=2",
        "gemm_kernel modules=2",
        "gemm_kernel_unaligned modules=2",
    ]


def test_options_reach_the_launch(launches):
    call = "launch(gemm, matrix(4096, 8), matrix(4096, 8), matrix(4096, 4096))"
    assert "grid=10 cluster=2 dependent=1" in launches(call, {"dependent_launch": True, "sms": 11})[0]


def test_what_a_gpu_cannot_take_is_refused(launches):
    cases = {
        "a, a, a": "InputError 'C' is written, so it must not overlap 'A'",
        "a.T, a, a": "InputError dimension 1 of 'A' has stride 8, but the last dimension must be contiguous",
        "a, a[::-1], a": "InputError dimension 0 of 'B' has stride -8",
        "a, a, numpy.broadcast_to(a[0], (8, 8))": "InputError dimension 0 of 'C' has stride 0",
        "a, a, c, device=64": "InputError a device's number is from 0 to 63",
        "a, a, c, device=1": "MissingError there is no GPU to use",
    }
    printed = launches(
        "a, c = matrix(8, 8), matrix(8, 8)\n" + "".join(f"launch(gemm, {case})\n" for case in cases)
    )
    assert [line[: len(start)] for line, start in zip(printed, cases.values(), strict=True)] == list(
        cases.values()
    )


def test_the_machine_is_the_gpus_unless_one_is_named(launches):
    call = "a = matrix(8, 8); print(gemm.arch); launch(gemm, a, a, a.copy())"
    arch, launched = launches(call, MOCK_CUDA_MAJOR="10")
    assert arch == "sm_100a" and launched.startswith("gemm_kernel grid=")
    arch, refusal = launches(call, {"machine": "b200"})
    assert arch == "sm_100a" and "is sm_90, but the kernel needs sm_100" in refusal


def test_a_planned_kernel_needs_its_plan(launches):
    refusal, launched = launches(
        "a = matrix(8, 8); launch(gemm, a, a, a.copy()); launch(gemm, a, a, a.copy(), workspace=256)",
        {"tiles": "planned"},
    )
    assert "needs a workspace" in refusal and launched.startswith("gemm_kernel grid=")


FOREIGN = """
class Foreign:
    def __init__(self, array, device=0):
        self.__dlpack__ = lambda stream: array.__dlpack__()
        self.__dlpack_device__ = lambda: (2, device)

copy = twill.compile({
    "name": "copy", "sizes": {"M": 8}, "grid": {"i": "cdiv(M, 64)"},
    "after": {"y": "store(Y[i * 64, 0], load(X[i * 64, 0]))"},
    "tensors": {name: {"type": "f16", "shape": ["M", 64], "tile": [64, 64]} for name in "XY"}})
x, y = (numpy.zeros((9, 72), "f2")[:, :64] for _ in "xy")
out = Foreign(y)
print(copy(Foreign(x), out) is out)
for tensors in ([Foreign(x), Foreign(x)], [Foreign(x.astype("f4")), out], [Foreign(x, 1), out], [Foreign(x)]):
    try:
        copy(*tensors)
    except twill.InputError as error:
        print(error)
del copy
"""


def test_any_librarys_gpu_tensors_come_through_dlpack(launches):
    wanted = ["True", "overlap", "not f32", "one CUDA device", "__array_namespace__"]
    assert all(word in line for word, line in zip(wanted, launches(FOREIGN), strict=True))
