"""twill.compile on NumPy arrays, in the emulator."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

# Sizes that follow from shapes in several ways, and one that does not. Y gets every STEP-th row of X.
ROWS = """
name: rows
sizes: {N: 4, PAIRS: 2, STEP: 1, SPARE: 1}
scalars: {gain: 2}
tensors:
  X: {type: f32, shape: [N + 1, 64], tile: [1, 64]}
  SHIFT: {type: i32, shape: [2 * PAIRS, 10 - SPARE, "cdiv(STEP, 4)"]}
  Y: {type: f32, shape: [PAIRS + SPARE, 64], tile: [1, 64]}
loop:
  index: i
  to: PAIRS + SPARE
  ops:
    y: store(Y[i, 0], load(X[i * STEP, 0]) * gain + load(SHIFT[1, 2, 0]))
"""


def whole(*shape, seed=0, dtype=np.float32):
    """Products of these are exact in bf16."""
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(dtype)


@pytest.fixture(scope="module")
def gemm(twill, root):
    return twill.compile(root / "examples/gemm.yaml", BN=64)


@pytest.fixture(scope="module")
def rows(twill):
    return twill.compile(ROWS)


@pytest.mark.parametrize("m, n, k", [(130, 70, 50), (1, 1, 1), (0, 8, 8), (8, 8, 0)])
def test_sizes_follow_from_shapes(gemm, m, n, k):
    a, b = whole(m, k), whole(n, k, seed=1)
    product = gemm(a, b)
    assert product.dtype == np.float32 and np.array_equal(product, a @ b.T)


def test_blackwell(twill, root):
    blackwell = twill.compile(root / "examples/gemm.yaml", machine="b200", BN=64)
    a, b = whole(300, 70), whole(72, 70, seed=1)
    assert blackwell.arch == "sm_100a" and np.array_equal(blackwell(a, b), a @ b.T)
    assert "tcgen05" in twill.schedule(root / "examples/gemm.yaml", machine="b200").emit("cuda")


def test_any_layout_and_number_type(gemm):
    a, b = whole(24, 40), whole(16, 40, seed=1)
    layouts = [np.asfortranarray(a), a[::-1], whole(24, 96)[:, 8:48], np.broadcast_to(a[0], a.shape)]
    for given in [*layouts, a.astype(">f4"), a.astype(np.float64), a.astype(np.int64), a.tolist()]:
        assert np.array_equal(gemm(B=b, A=given), np.asarray(given) @ b.T)


def test_inputs_are_rounded_to_the_tensors_type(gemm):
    assert gemm([[1.0, 257.0, 259.0]], [[0, 1, 0], [0, 0, 1]]).tolist() == [[256.0, 260.0]]


def test_an_output_is_written_where_it_lies(gemm):
    a, b, around = whole(24, 40), whole(16, 40, seed=1), np.full((30, 64), 7, np.float32)
    expected = around.copy()
    expected[2:26, 8:24] = a @ b.T
    window = around[2:26, 8:24]
    assert gemm(a, b, window) is window and np.array_equal(around, expected)


def test_sizes_are_solved_for(twill, rows):
    x, shift = whole(9, 64), whole(4, 8, 1, dtype=np.int64)
    shift[1, 2, 0] = 5
    assert repr(rows) == "rows(X, SHIFT, Y=None, *, N=None, PAIRS=None, STEP=None, SPARE=None, gain=2)"
    assert np.array_equal(rows(x, shift, STEP=2), x[:8:2] * 2 + 5)
    assert np.array_equal(rows(x, shift, STEP=1, gain=0.5), x[:4] / 2 + 5)
    assert np.array_equal(twill.compile(ROWS, STEP=2, N=1)(x, shift), x[:8:2] * 2 + 5)
    with pytest.raises(twill.InputError, match="the size 'STEP' does not follow"):
        rows(x, shift)
    with pytest.raises(twill.InputError, match="the size 'PAIRS' does not follow|dimension 0 of 'SHIFT'"):
        rows(x, shift[:3], STEP=1)
    with pytest.raises(twill.InputError, match="'SHIFT' is int32, which cannot hold"):
        rows(x, shift + 2**31, STEP=1)


def test_packed_weights(twill, root):
    kernel = twill.compile(root / "examples/gemm_w4a16.yaml")
    weights, zero = whole(24, 192, dtype=np.uint8) % 16, whole(2, 24, seed=1, dtype=np.uint8) % 4
    x, scale = whole(8, 192), whole(2, 24, seed=2)
    expected = (
        x @ ((weights - zero.T.repeat(128, 1)[:, :192].astype(int)) * scale.T.repeat(128, 1)[:, :192]).T
    )
    y = kernel(x, *(array[:, ::2] | array[:, 1::2] << 4 for array in (weights, zero)), scale)
    assert y.dtype == np.float16 and np.array_equal(y, expected.astype(np.float16))


A, B = whole(8, 16), whole(4, 16)
READ_ONLY = np.broadcast_to(np.float32(0), (8, 4))


@pytest.mark.parametrize(
    "tensors, named, message",
    [
        ([A], {}, r"gemm\(A, B, C=None, .*\) needs 'B'"),
        ([A, B], {"A": A}, "got 'A' twice"),
        ([A, B], {"BN": 64}, "takes no 'BN'"),
        ([A] * 4, {}, "at most 3 tensors"),
        ([A, B[:, :8]], {}, "dimension 1 of 'B' is 8, but must be 16, with M = 8, N = 4, K = 16"),
        ([A, B], {"K": 3}, "dimension 1 of 'A' is 16, but must be 3"),
        ([A, B], {"M": -1}, "the size 'M' is -1"),
        ([A, B], {"M": 2**40}, "the size 'M' is"),
        ([A, B], {"M": 8.5}, "integer"),
        ([A[0], B], {}, "'A' must have 2 dimensions, not 1"),
        ([np.zeros([1] * 9), B], {}, "'A' must have 2 dimensions, not 9"),
        ([A * 1j, B], {}, "cannot hold these complex64"),
        ([A, B, np.zeros((8, 4))], {}, "'C' must be bf16, not float64"),
        ([A, B, READ_ONLY], {}, "must be a writable array"),
    ],
)
def test_a_wrong_call(gemm, tensors, named, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gemm(*tensors, **named)


def test_a_wrong_file(twill, root):
    with pytest.raises(twill.InputError, match="is a graph"):
        twill.compile(root / "examples/graphs/figure1.yaml")
    with pytest.raises(twill.InputError, match="BQ"):
        twill.compile(root / "examples/gemm.yaml", BQ=1)
    with pytest.raises(twill.InputError, match="^output applies only"):
        twill.compile(root / "examples/gemm.yaml", {"output": "x"})


@pytest.mark.parametrize("tiles", ["planned", "steal"])
def test_tables_and_work_tiles(twill, root, tiles):
    kernel = twill.compile(root / "examples/gemm_grouped.yaml", {"tiles": tiles, "sms": 2})
    start, x, w = [0, 130, 130, 150], whole(160, 16), whole(3, 8, 16, seed=1)
    expected = np.vstack([x[:130] @ w[0].T, x[130:150] @ w[2].T, np.zeros((10, 8))])
    assert np.array_equal(kernel(start, x, w, LONGEST=130), expected)


def test_what_holds_a_kernel_can_be_copied(gemm):
    assert np.array_equal(copy.deepcopy({"kernel": gemm})["kernel"](A, B), A @ B.T)


def test_threads_share_a_kernel(gemm):
    a, b = [whole(20 + i, 32, seed=i) for i in range(4)], whole(8, 32)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(c, x @ b.T) for x, c in zip(a, pool.map(gemm, a, [b] * 4), strict=True))


def test_ctrl_c_stops_the_emulator(twill, root):
    """The call would take minutes."""
    program = (
        "import numpy, os, signal, sys, threading, twill\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "gemm, a = twill.compile(sys.argv[1], BN=64), numpy.ones((4096, 1024), 'f')\n"
        "threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()\n"
        "gemm(a, a)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, root / "examples/gemm.yaml"],
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.stderr.endswith("KeyboardInterrupt\n")


def test_the_cache(twill, tmp_path, monkeypatch):
    """A hit shows in that it needs no NVRTC."""
    source, folder = tmp_path / "rows.yaml", tmp_path / "new" / "cache"
    source.write_text(ROWS)
    monkeypatch.setenv("TWILL_CACHE", str(folder))
    first = twill.compile(source)
    image, schedule = sorted(folder.iterdir(), key=lambda path: path.suffix)
    entries = {path: path.read_bytes() for path in (image, schedule)}

    def hits(**params):
        with monkeypatch.context() as patch:
            patch.setenv("TWILL_NVRTC", "/nowhere")
            try:
                return twill.compile(source, **params).cubin == first.cubin
            except twill.MissingError:
                return False

    written = schedule.stat().st_ino
    source.write_text(ROWS + "# a comment\n")
    assert hits() and schedule.stat().st_ino == written and len(list(folder.iterdir())) == 2
    for damaged in (b"", entries[schedule][:40], entries[schedule].replace(b'"ii": ', b'"ii": -')):
        schedule.write_bytes(damaged)
        assert hits() and schedule.read_bytes() == entries[schedule]
    for damaged in (b"", entries[image][:-1], entries[image].replace(b"rows_kernel", b"rows_kernal")):
        image.write_bytes(damaged)
        assert not hits()
    assert twill.compile(source).cubin == first.cubin and hits()
    assert not hits(options={"name": "other"})
    source.write_text(ROWS.replace("* gain", "/ gain"))
    assert not hits()


@pytest.mark.parametrize("folder", ["", "/dev/null/cache", "/proc"])
def test_no_cache(twill, rows, monkeypatch, folder):
    monkeypatch.setenv("TWILL_CACHE", folder)
    assert twill.compile(ROWS).cuda == rows.cuda


@pytest.mark.slow
def test_every_example_comes_out_of_the_cache_as_twillc_makes_it(twill, twillc, root):
    for path in sorted(root.glob("examples/*.yaml")):
        assert twill.compile(path).cuda == twill.compile(path).cuda == twillc(path).stdout, path


def test_a_tuned_result_is_used_as_it_now_stands(twill, twillc, root, tmp_path):
    source, result = root / "examples/gemm.yaml", tmp_path / "tuned.json"
    for width in (64, 32):
        twillc("tune", source, "-DBM=64", f"-DBN={width}", "-DBK=64", "--cluster=1", "-j1", "-o", result)
        kernel = twill.compile(source, tuned=result)
        assert f"// BN = {width}" in kernel.cuda and np.array_equal(kernel(A, B), A @ B.T)
        assert twill.compile(result).cuda == kernel.cuda


def test_a_cached_kernel_still_says_what_was_chosen(twill, root, tmp_path, monkeypatch):
    monkeypatch.setenv("TWILL_CACHE", str(tmp_path))
    first, again = (twill.compile(root / "examples/gemm.yaml", {"auto": True}, M=16, BK=64) for _ in range(2))
    assert first.summary.startswith("auto: ")
    assert again.summary.splitlines()[0] == first.summary.splitlines()[0]
