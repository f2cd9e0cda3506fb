"""PTX from Triton, whose kernels run on real GPUs, gives right results in the emulator and no report."""

import importlib.util
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from device import Launch, Map, from_bf16, to_bf16, to_e4m3

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs `pip install triton`")

# Triton numbers element types as `tensormap.replace` does.
ELEMENT_TYPES = {0: "u8", 6: "f16", 7: "f32", 10: "bf16"}


def compile_kernel(name, folder):
    script = Path(__file__).with_name("triton_kernels.py")
    env = {**os.environ, "TRITON_CACHE_DIR": str(folder / "cache")}
    subprocess.run([sys.executable, script, name, folder / "kernel.json"], env=env, check=True)
    return json.loads((folder / "kernel.json").read_text())


def launch_of(kernel, grid, tensors, scalars):
    """Triton passes each tensor map with its shape and strides, and two scratch buffers at the end."""
    arguments = [] if kernel["maps"] else list(tensors)
    for (name, array), facts in zip(tensors.items(), kernel["maps"], strict=False):
        swizzle = 16 << facts["swizzle"] if facts["swizzle"] else 0
        arguments.append(Map(name, ELEMENT_TYPES[facts["elem_type"]], facts["block_size"][::-1], swizzle))
        arguments += [*np.int32(array.shape), *np.int64(array.strides) // array.itemsize]
    scratch = np.zeros(kernel["scratch"] * math.prod(grid) + 16, np.uint8)
    return Launch(
        {**tensors, "scratch": scratch},
        [*arguments, *scalars, "scratch", np.int64(0)],
        entry=kernel["entry"],
        grid=grid,
        block=(kernel["threads"],),
        shared=kernel["shared"],
        implied_fences=True,
    )


def with_last_commit_awaited(ptx):
    """The kernel invalidates mbarriers to which commits have yet to arrive; see docs/emulator.md."""
    last = list(re.finditer(r"tcgen05\.commit\S* (\[.*\]);", ptx))[-1]
    wait = f"{{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, {last[1]}, 0; @!p bra again; }}"
    return ptx[: last.end()] + wait + ptx[last.end() :]


def small_integers(seed, *shape):
    """Their products and sums are exact in every type, so results compare exactly."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize("name", ["gemm", "gemm_specialised", "blackwell_gemm", "blackwell_gemm_specialised"])
def test_gemm(device, emulator, tmp_path, name):
    kernel = compile_kernel(name, tmp_path)
    rows, columns, depth = 200, 328, 456
    a, b = small_integers(1, rows, depth), small_integers(2, columns, depth)
    tensors = {"a": to_bf16(a), "b": to_bf16(b), "c": np.zeros((rows, columns), np.uint16)}
    specialised = name.endswith("specialised")
    assert ("setmaxnreg" in kernel["ptx"]) == specialised
    scalars = np.int32([depth, rows, columns] if not kernel["maps"] else [depth])
    ptx, launch = kernel["ptx"], launch_of(kernel, (2, 2), tensors, scalars)
    if name == "blackwell_gemm_specialised":
        assert "no wait for its last commit" in emulator.run(ptx, launch).message
        np.testing.assert_array_equal(device.run(ptx, launch, unchecked=True)["c"], to_bf16(a @ b.T))
        ptx = with_last_commit_awaited(ptx)
    for result in device.run_timings(ptx, launch):
        np.testing.assert_array_equal(result["c"], to_bf16(a @ b.T))


@pytest.mark.parametrize(
    "name", ["attention", "attention_specialised", "blackwell_attention", "blackwell_attention_specialised"]
)
@pytest.mark.quick_cases(2)
def test_attention(device, tmp_path, name):
    kernel = compile_kernel(name, tmp_path)
    heads, keys, width = 2, 384, 128
    q, k, v = to_bf16(np.random.default_rng(3).normal(size=(3, heads * keys, width)))
    tensors = {"q": q, "k": k, "v": v, "o": np.zeros_like(q)}
    specialised = name.endswith("specialised")
    assert ("setmaxnreg" in kernel["ptx"]) == specialised
    scalars = [
        np.float32(width**-0.5 / math.log(2)),
        *np.int32([keys, heads * keys][: 1 if kernel["maps"] else 2]),
    ]
    q, k, v = (from_bf16(x).reshape(heads, keys, width) for x in (q, k, v))
    weights = np.exp(q @ k.transpose(0, 2, 1) * width**-0.5)
    expected = (weights / weights.sum(2, keepdims=True) @ v).reshape(-1, width)
    for result in device.run_timings(kernel["ptx"], launch_of(kernel, (3, heads), tensors, scalars)):
        np.testing.assert_allclose(from_bf16(result["o"]), expected, atol=2e-3, rtol=1e-2)


def small_gemm(kernel, name):
    assert ("tcgen05.mma" if "blackwell" in name else "wgmma.mma_async") in kernel["ptx"]
    rows, columns, depth = 2 * kernel["constants"][0], kernel["constants"][1], 512
    a, b, c = (
        small_integers(4, rows, depth),
        small_integers(5, columns, depth),
        small_integers(6, rows, columns),
    )
    expected = a @ b.T * (2 if "registers" in name else 1)
    if "transposed" in name:
        a, b, expected = a.T.copy(), b.T.copy(), expected + c
    encodings = {"fp8": to_e4m3, "int8": np.int8, "tf32": np.float32}
    encode = encodings.get(name.split("_")[-1], np.float16)
    return launch_of(kernel, (2,), {"a": encode(a), "b": encode(b), "c": c}, [np.int32(depth)]), expected


LAYOUTS = ["swizzle_32", "transposed_64", "registers_fp8", "blackwell_transposed_fp8", "blackwell_registers"]
MORE_LAYOUTS = ["swizzle_64", "fp8", "transposed_128", "transposed_32", "registers"]
MORE_LAYOUTS += ["blackwell_swizzle_32", "blackwell_transposed_64"]
MORE_LAYOUTS += ["int8", "tf32", "blackwell_tf32"]


@pytest.mark.parametrize(
    "name", [*LAYOUTS, *(pytest.param(name, marks=pytest.mark.slow) for name in MORE_LAYOUTS)]
)
def test_layout(device, tmp_path, name):
    kernel = compile_kernel(name, tmp_path)
    launch, expected = small_gemm(kernel, name)
    for result in device.run_timings(kernel["ptx"], launch):
        np.testing.assert_array_equal(result["c"], expected)


@pytest.mark.parametrize(
    ("name", "report"),
    [("pointers", "missing proxy fence"), ("registers_pipelined", "register operand in flight")],
)
def test_rule_that_triton_breaks(emulator, tmp_path, name, report):
    """In Triton 3.6 these break the specification; docs/emulator.md says how. Nothing else is reported."""
    kernel = compile_kernel(name, tmp_path)
    launch, expected = small_gemm(kernel, name)
    for result in emulator.run_timings(kernel["ptx"], launch):
        assert result.status == 0 or report in result.message
    mended = kernel["ptx"].replace("wgmma.fence.sync", "fence.proxy.async; wgmma.fence.sync")
    for result in emulator.run_timings(
        mended.replace("wait_group.sync.aligned 3", "wait_group.sync.aligned 0"), launch
    ):
        np.testing.assert_array_equal(result["c"], expected)


def test_gather_and_scatter(device, tmp_path):
    """A row outside its tensor is loaded as zeros, and is not stored."""
    kernel = compile_kernel("blackwell_listed_rows", tmp_path)
    assert "tile::gather4" in kernel["ptx"] and "tile::scatter4" in kernel["ptx"]
    random = np.random.default_rng(10)
    a, b, c = small_integers(11, 90, 200), small_integers(12, 64, 200), small_integers(13, 280, 64)
    sources, targets = np.int32(random.integers(-5, 100, 256)), np.int32(random.permutation(300)[:256])
    products = np.where(((sources >= 0) & (sources < 90))[:, None], a[sources % 90], 0) @ b.T
    expected = c.copy()
    expected[targets[targets < 280]] = products[targets < 280]
    tensors = {"a": np.float16(a), "b": np.float16(b), "c": c, "sources": sources, "targets": targets}
    launch = launch_of(kernel, (2,), tensors, ["sources", "targets", np.int32(200)])
    for result in device.run_timings(kernel["ptx"], launch):
        np.testing.assert_array_equal(result["c"], expected)


def test_blackwell_transfer_shapes(device, tmp_path):
    kernel = compile_kernel("blackwell_copies", tmp_path)
    for shape in ("16x64b", "16x128b", "16x256b", r"16x128b\.x\d+\.(un)?pack::16b"):
        assert all(re.search(rf"tcgen05\.{op}\.sync\.aligned\.{shape}", kernel["ptx"]) for op in ("ld", "st"))
    source = np.arange(128 * 16, dtype=np.float32)
    launch = launch_of(kernel, (1,), {"source": source, "targets": np.zeros((8, 128 * 16), np.float32)}, [])
    for result in device.run_timings(kernel["ptx"], launch):
        np.testing.assert_array_equal(result["targets"], np.tile(source, (8, 1)))


@pytest.mark.parametrize(
    ("name", "mark", "encode"),
    [
        ("blackwell_resident", r"st\.sync\.aligned\.16x128b", np.float16),
        ("blackwell_resident_fp8", r"st\.sync\.aligned\.16x64b", to_e4m3),
        ("blackwell_upper_lanes", r"mma\S+ \[ \S+ \+ 1048576", np.float16),
    ],
    ids=["resident", "resident_fp8", "upper_lanes"],
)
def test_blackwell_fragments(device, tmp_path, name, mark, encode):
    kernel = compile_kernel(name, tmp_path)
    assert re.search(mark, kernel["ptx"])
    a, b, c = small_integers(7, 128, 32), small_integers(8, 32, 32), small_integers(9, 128, 32)
    launch = launch_of(kernel, (1,), {"a": encode(a), "b": encode(b), "c": c}, [])
    for result in device.run_timings(kernel["ptx"], launch):
        np.testing.assert_array_equal(result["c"], a @ b + c)


MAGNITUDES = [0, 0.5, 1, 1.5, 2, 3, 4, 6]  # of e2m1
AS_E4M3 = [0x00, 0x30, 0x38, 0x3C, 0x40, 0x44, 0x48, 0x4C]


def blocked(scales):
    rows, count = scales.shape
    atoms = scales.reshape(rows // 128, 4, 32, count // 4, 4).transpose(0, 3, 2, 1, 4)
    return atoms.reshape(1, rows // 128, count // 4, 2, 256).copy()


def scaled_operand(random, name, rows):
    """Its bytes, its scales as they lie in memory, and the values that they stand for."""
    codes = random.integers(0, 16, (rows, 384 if name == "mxfp8" else 768))
    values = np.float32(MAGNITUDES)[codes % 8] * np.where(codes < 8, 1, -1)
    stored = np.uint8(codes[:, ::2] | codes[:, 1::2] << 4)
    if name == "mxfp8":
        stored = np.uint8(np.uint8(AS_E4M3)[codes % 8] | codes // 8 << 7)
    block = 16 if name == "nvfp4" else 32
    exponents = random.integers(-2, 3, (rows, codes.shape[1] // block))
    scales = np.float32(2.0**exponents * (1.5 if name == "nvfp4" else 1))
    encoded = np.uint8(exponents + 7 << 3 | 4 if name == "nvfp4" else exponents + 127)
    return stored, blocked(encoded), values * scales.repeat(block, 1)


@pytest.mark.parametrize("name", ["mxfp8", "mxfp4", "nvfp4"])
@pytest.mark.quick_cases(1)
def test_block_scaled_gemm(device, tmp_path, name):
    kernel = compile_kernel(f"blackwell_{name}", tmp_path)
    assert "block_scale" in kernel["ptx"] and "tcgen05.cp" in kernel["ptx"]
    random = np.random.default_rng(7)
    (a, sa, left), (b, sb, right) = (scaled_operand(random, name, rows) for rows in (128, 256))
    tensors = {"a": a, "b": b, "sa": sa, "sb": sb, "c": np.zeros((128, 256), np.float32)}
    result = device.run(kernel["ptx"], launch_of(kernel, (1,), tensors, np.int32([3])))
    np.testing.assert_allclose(result["c"], left @ right.T, rtol=1e-6, atol=1e-2)
