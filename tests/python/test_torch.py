"""Kernels as PyTorch ops. CPU tensors run in the emulator; with a GPU the same tests run there too."""

import importlib
import os
import subprocess
import sys

import pytest

slow = pytest.mark.slow


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch):
    if request.param == "cuda" and not (
        torch.cuda.is_available() and torch.cuda.get_device_capability() in ((9, 0), (10, 0))
    ):
        pytest.skip("needs an H100 or a B200")
    torch.compiler.reset()
    return request.param


@pytest.fixture
def whole(torch, device):
    """Products of these are exact in bf16."""
    torch.manual_seed(0)
    return lambda *shape: torch.randint(-2, 3, shape).to(device, torch.bfloat16)


@pytest.fixture(scope="module")
def gemm(twill, torch, root):
    return twill.compile(root / "examples/gemm.yaml", BN=64)


def test_strides_are_honoured(torch, gemm, whole):
    a, b = whole(40, 96)[::2, 8:48], whole(1, 40).expand(12, 40)
    product = gemm(a, b)
    assert product.is_contiguous() and torch.equal(product, a @ b.T)
    around = whole(30, 64)
    expected = around.clone()
    expected[2:22, 8:20] = product
    assert gemm(a, b, C=around[2:22, 8:20]).data_ptr() == around[2, 8].data_ptr() and torch.equal(
        around, expected
    )
    assert gemm(a[:0], b).shape == (0, 12) and not gemm(a[:, :0], b[:, :0]).any()


def test_nothing_is_copied_to_make_it_fit(twill, torch, gemm, whole):
    a = whole(8, 8)
    for wrong, message in [
        (a.T, "must be contiguous"),
        (a.float(), "must be bf16, not f32"),
        (a[0], "2 dimensions"),
    ]:
        with pytest.raises(twill.InputError, match=message):
            gemm(wrong, a)
    with pytest.raises(twill.InputError, match="is on"):
        gemm(a, a.to("meta"))
    with pytest.raises(TypeError, match="not both"):
        gemm(a, a.float().cpu().numpy())


def test_dense_rows_of_any_length_at_any_element(torch, gemm, whole):
    a, b = whole(21, 13)[1:], whole(77 * 13 + 3)[3:].view(77, 13)
    assert torch.equal(gemm(a, b), a @ b.T)


def test_an_output_may_lie_beside_an_input_but_not_on_it(twill, torch, gemm, whole):
    both, b = whole(16, 32), whole(16, 16)
    with pytest.raises(twill.InputError, match="'C' is written, so it must not overlap 'A'"):
        gemm(both[:, :16], b, C=both[:, 8:24])
    assert torch.equal(gemm(both[:, :16], b, C=both[:, 16:]), both[:, :16] @ b.T)


def test_sums_in_no_fixed_order_respect_the_call_for_determinism(twill, torch, root, gemm, whole):
    split, a = twill.compile(root / "examples/gemm_split_k.yaml", SPLITS=2), whole(64, 64)
    try:
        torch.use_deterministic_algorithms(True)
        gemm(a, a)
        with pytest.raises(RuntimeError, match="does not have a deterministic implementation"):
            split(a.half(), a.half())
        torch.use_deterministic_algorithms(True, warn_only=True)
        with pytest.warns(UserWarning, match="deterministic"):
            split(a.half(), a.half())
    finally:
        torch.use_deterministic_algorithms(False)


def test_pytorch_finds_the_ops_sound(torch, gemm, whole):
    a, b = whole(20, 16), whole(24, 16)
    torch.library.opcheck(gemm.op, (a, b[:12], None, None, None))
    for output in (whole(20, 24), None):
        torch.library.opcheck(gemm._operator.into, (a, b, output, None, None, None))


def test_torch_compile_takes_one_graph_for_all_sizes(torch, gemm, whole):
    compiled = torch.compile(lambda a, b: gemm(a + 1, b).relu(), fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for m, n, k in [(20, 12, 16), (130, 7, 24)]:
            a, b = whole(m, k), whole(n, k)
            assert torch.equal(compiled(a, b), ((a + 1) @ b.T).relu())


@slow
def test_torch_compile_sees_a_write(torch, gemm, whole):
    def function(a, b, c):
        before = c.sum()
        gemm(a, b, C=c[:, :8])
        return c.sum() - before

    a, b, c = whole(4, 16), whole(8, 16), whole(4, 16)
    twin = c.clone()
    assert torch.equal(torch.compile(function, fullgraph=True)(a, b, c), function(a, b, twin))
    assert torch.equal(c, twin) and torch.equal(c[:, :8], a @ b.T)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@slow
def test_torch_compile_keeps_strides(torch, gemm, whole, backend):
    chained = torch.compile(lambda a, b, c, d: gemm(gemm(a, b), c, d), fullgraph=True, backend=backend)
    a, b, c, d = whole(20, 8), whole(12, 8), whole(12, 16)[:, :12], whole(20, 16)[:, :12]
    chained(a, b, c, d)
    assert torch.equal(d, a @ b.T @ c.T)


@pytest.mark.parametrize("tiles", ["planned", "steal"])
@slow
def test_sizes_by_name_and_tables(twill, torch, root, whole, device, tiles):
    grouped = twill.compile(root / "examples/gemm_grouped.yaml", {"tiles": tiles})
    start, x, w = torch.tensor([0, 5, 24], dtype=torch.int32, device=device), whole(24, 16), whole(2, 8, 16)
    compiled = torch.compile(
        lambda start, x, w: grouped(start, x, w, LONGEST=x.shape[0]), fullgraph=True, dynamic=True
    )
    assert torch.equal(compiled(start, x, w), torch.cat([x[:5] @ w[0].T, x[5:] @ w[1].T]))


def test_an_extent_that_is_an_expression(twill, torch, device):
    twice = twill.compile(
        "name: twice\nsizes: {N: 1}\ntensors:\n  X: {type: f32, shape: [N, 64], tile: [1, 64]}\n"
        "  Y: {type: f32, shape: [2 * N, 64], tile: [1, 64]}\n"
        "loop:\n  index: i\n  to: 2 * N\n  ops:\n    y: store(Y[i, 0], load(X[i // 2, 0]))\n"
    )
    compiled = torch.compile(lambda x: twice(x), fullgraph=True, dynamic=True, backend="aot_eager")
    for rows in (3, 5):
        x = torch.randn(rows, 64, device=device)
        assert torch.equal(compiled(x), x.repeat_interleave(2, 0))


@slow
def test_the_autograd_example(torch, root, device, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples/python")
    example = importlib.import_module("attention_autograd")
    example.check(example.Attention.apply, device)
    example.check(
        torch.compile(lambda q, k, v: example.Attention.apply(q, k, v), fullgraph=True), device, 67, 33
    )


def test_a_cuda_graph_replays_it(torch, gemm, whole, device):
    if device == "cpu":
        pytest.skip("needs a GPU")
    a, b, graph = whole(20, 16), whole(16, 16), torch.cuda.CUDAGraph()
    gemm(a, b)
    with torch.cuda.graph(graph):
        product = gemm(a, b)
    a.copy_(whole(20, 16))
    graph.replay()
    assert torch.equal(product, a @ b.T)


# Here the mock's device memory is the host's, and torch.cuda is told which stream is current.
ON_THE_MOCK = """
import hosted, torch, twill
stream = hosted.pretend()

def launched(kernel, *tensors):
    stream.value = b""
    return kernel(*tensors), stream.value.decode()

for options in ({"tiles": "static"}, {"tiles": "steal"}, {"tiles": "planned"}, {"split": 2}):
    gemm = twill.compile("examples/gemm.yaml", options)
    for repeat, pitch in enumerate([72, 72, 72, 80, 72]):
        a, c = (torch.zeros(64, pitch).bfloat16()[:, :64] for _ in "ac")
        places = [f"allocations=0 base={t.data_ptr()} columns=64 rows=64 pitch={2 * pitch}" for t in (a, c)]
        version = c._version
        result, line = launched(gemm, a, a, c)
        assert result is c and c._version > version and line.endswith(tuple(places)), line
    assert len(gemm._shortcuts.known) == 2
    first, second = gemm(a, a), gemm(a, a)
    assert first.shape == second.shape == (64, 64) and first.data_ptr() != second.data_ptr()
    odd = torch.zeros(64, 73).bfloat16()[:, 1:65]
    assert launched(gemm, a, a, odd)[1].startswith("gemm_kernel_unaligned")
    try:
        gemm(a, a, a)
    except twill.InputError as error:
        assert "overlap" in str(error)
    else:
        raise AssertionError("a repeated call must still refuse an overlap")

stack = twill.compile("examples/programs/mlp_stack.yaml")
tensors = [torch.zeros(shape).bfloat16() for shape in ((4, 256), (2, 512, 256), (2, 256, 512))]
assert launched(stack, *tensors)[1].startswith("mlp_stack_kernel cooperative grid=114 ")
"""


def test_calls_take_the_current_stream_and_each_calls_own_tensors(torch, mock_gpu, root):
    path = f"{root}/python:{root}/tests/support"
    subprocess.run(
        [sys.executable, "-c", ON_THE_MOCK],
        env=os.environ | mock_gpu | {"PYTHONPATH": path},
        cwd=root,
        check=True,
    )
