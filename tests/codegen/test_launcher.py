"""The generated launcher runs its kernel, and refuses bad arguments."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from device import from_bf16, to_bf16
from launchers import build_launcher

INVALID_VALUE, NOT_RESIDENT, EXPANDED = 1, 720, -(2**63)


@pytest.fixture(scope="module")
def make_launcher(twillc, build, root, tmp_path_factory):
    def make(name, *options):
        return build_launcher(
            twillc, build, tmp_path_factory.mktemp("launcher"), root / f"examples/{name}.yaml", *options
        )

    return make


@pytest.fixture(scope="module")
def gemm(make_launcher):
    return make_launcher("gemm")


@pytest.fixture(scope="module")
def causal(make_launcher):
    return make_launcher("attention_causal", "-DD=64", "--dependent-launch")


def normal(*shape):
    return from_bf16(to_bf16(np.random.default_rng(shape).standard_normal(shape))).astype(np.float64)


def launch_gemm(gemm, m, n, k, **options):
    tensors = {"A": normal(m, k), "B": normal(n, k), "C": np.ones((m, n))}
    return *gemm.launch(tensors, M=m, N=n, K=k, **options), tensors["A"] @ tensors["B"].T


@pytest.mark.parametrize(
    ("m", "n", "k", "padding", "unaligned"),
    [
        (300, 264, 136, 0, False),
        (130, 264, 104, 8, False),
        (130, 260, 100, 4, True),  # TMA would store past the ends of C's rows
        (256, 77, 99, 0, True),
        (1, 3, 8, 0, True),
        (70, 16, 0, 0, False),  # A and B are null
    ],
)
def test_gemm(gemm, m, n, k, padding, unaligned):
    error, launches, results, wanted = launch_gemm(gemm, m, n, k, padding=padding)
    assert (error, launches, gemm.took_unaligned_entry) == (0, 1, unaligned)
    np.testing.assert_allclose(results["C"], wanted, rtol=2**-7, atol=1e-3)


def test_a_base_at_any_element_and_an_expanded_input(gemm):
    def spoil(arguments):
        arguments.A += 6
        arguments.B_strides[0] = EXPANDED

    a, b = normal(17, 64), normal(16, 64)
    error, _, results = gemm.launch({"A": a, "B": b, "C": np.ones((16, 16))}, spoil=spoil, M=16, N=16, K=64)
    wanted = a.ravel()[3:-61].reshape(16, 64) @ b[[0] * 16].T
    assert error == 0
    np.testing.assert_allclose(results["C"], wanted, rtol=2**-7, atol=1e-3)


def test_a_thread_that_has_not_used_cuda(gemm):
    function = gemm.function
    with ThreadPoolExecutor(1) as fresh:
        gemm.function = lambda *arguments: fresh.submit(function, *arguments).result()
        outcome = launch_gemm(gemm, 16, 16, 64)[:2]
    gemm.function = function
    assert outcome == (0, 1)


def test_a_small_tensor_with_gaps_on_blackwell(make_launcher):
    """The mock's driver makes a faulty map for it."""
    error, _, results, wanted = launch_gemm(make_launcher("gemm", "--machine=b200"), 16, 16, 64, padding=8)
    assert error == 0
    np.testing.assert_allclose(results["C"], wanted, rtol=2**-7, atol=1e-3)


def test_an_output_on_an_input_is_refused(gemm):
    def spoil(arguments):
        arguments.C = arguments.A + 2 * (16 * 64 - 1)

    assert launch_gemm(gemm, 16, 16, 64, spoil=spoil)[:2] == (INVALID_VALUE, 0)


@pytest.mark.parametrize("padding", [0, 8])
@pytest.mark.quick_cases(1)
def test_causal_attention(causal, padding):
    queries, keys, window, scale = 150, 200, 90, 0.125
    q, k, v = normal(2, queries, 2, 64), normal(2, keys, 1, 64), normal(2, keys, 1, 64)[::-1]
    tensors = {"Q": q, "K": k, "V": v, "O": np.zeros_like(q), "LSE": np.zeros((2, 2, queries), np.float32)}
    sizes = {"B": 2, "HK": 1, "G": 2, "SQ": queries, "SK": keys, "WINDOW": window}
    error, launches, results = causal.launch(tensors, padding, scale=scale, **sizes)
    assert (error, launches) == (0, 1)
    back = np.arange(queries)[:, None] + keys - queries - np.arange(keys)
    weights = np.exp(np.einsum("bqhd,bkd->bhqk", q, k[:, :, 0]) * scale) * ((back >= 0) & (back < window))
    total = weights.sum(-1, keepdims=True)
    np.testing.assert_allclose(
        results["O"], np.einsum("bhqk,bkd->bqhd", weights / total, v[:, :, 0]), atol=0.01
    )
    np.testing.assert_allclose(results["LSE"], np.log(total[..., 0]), atol=1e-4)


def test_an_empty_output_launches_nothing(gemm):
    assert launch_gemm(gemm, 0, 16, 64)[:2] == (0, 0)


@pytest.mark.parametrize(
    ("field", "change", "error"),
    [
        ("K", lambda _: -1, INVALID_VALUE),
        ("M", lambda _: -(2**31), INVALID_VALUE),
        ("A", lambda _: 0, INVALID_VALUE),
        ("C", lambda _: 0, INVALID_VALUE),
        ("B", lambda address: address + 1, INVALID_VALUE),
        ("C_strides", lambda _: (15,), INVALID_VALUE),
        ("C_strides", lambda _: (EXPANDED,), INVALID_VALUE),
        ("B_strides", lambda _: (-64,), INVALID_VALUE),
        ("B_strides", lambda _: (2**62,), INVALID_VALUE),
    ],
)
def test_bad_arguments_are_refused_before_any_launch(gemm, field, change, error):
    def spoil(arguments):
        setattr(arguments, field, change(getattr(arguments, field)))

    assert launch_gemm(gemm, 16, 16, 64, spoil=spoil)[:2] == (error, 0)


def test_no_arguments_are_refused(gemm):
    assert gemm.function(None, None) == INVALID_VALUE


def test_a_split_loop_meets_in_the_workspace(make_launcher):
    split = make_launcher("gemm", "--split=3", "-DBN=64")
    error, launches, results, wanted = launch_gemm(split, 40, 72, 520, spoil=split.give_workspace)
    assert (error, launches) == (0, 1)
    np.testing.assert_allclose(results["C"], wanted, rtol=2**-7, atol=1e-3)
    assert launch_gemm(split, 40, 72, 520)[:2] == (INVALID_VALUE, 0)


def test_runs_that_meet_in_a_cluster_take_no_workspace(make_launcher):
    split = make_launcher("gemm", "--split=3", "--join=cluster", "-DBM=64", "-DBN=64")
    error, launches, results, wanted = launch_gemm(split, 40, 136, 520)
    assert (error, launches) == (0, 1)
    np.testing.assert_allclose(results["C"], wanted, rtol=2**-7, atol=1e-3)
    assert not hasattr(split.library, "gemm_workspace_bytes")


@pytest.mark.parametrize("joiner", ["all", "stream"])
def test_runs_leave_their_workspace_ready_for_the_next_launch(make_launcher, joiner):
    split = make_launcher("gemm", "--split=3", f"--join={joiner}", "-DBM=64", "-DBN=64")
    kept = []

    def give_one_workspace(arguments):
        split.give_workspace(arguments)
        kept.append(arguments.workspace)
        arguments.workspace = kept[0]

    for k in (520, 200):
        error, _, results, wanted = launch_gemm(split, 40, 136, k, spoil=give_one_workspace)
        assert error == 0
        np.testing.assert_allclose(results["C"], wanted, rtol=2**-7, atol=1e-3)


def test_runs_that_meet_must_be_resident(make_launcher):
    split = make_launcher("gemm", "--split=200", "--join=all", "-DBM=64", "-DBN=64")
    assert launch_gemm(split, 40, 136, 520, spoil=split.give_workspace)[:2] == (NOT_RESIDENT, 0)


def test_a_program_is_one_launch_of_its_plan(make_launcher):
    stack = make_launcher("programs/mlp_stack")
    x, up, down = normal(5, 256), normal(3, 512, 256) / 16, normal(3, 256, 512) / 16
    tensors = {"X": x, "UP": up, "DOWN": down}
    error, launches, results = stack.launch(tensors, spoil=stack.give_workspace, T=5, LAYERS=3)
    for layer in range(3):
        x = x @ up[layer].T @ down[layer].T
    assert (error, launches) == (0, 1)
    np.testing.assert_allclose(results["X"], x, atol=np.abs(x).max() / 50)
    assert stack.launch(tensors, T=5, LAYERS=3)[:2] == (INVALID_VALUE, 0)
    assert stack.launch(tensors, spoil=stack.give_workspace, T=5, LAYERS=3, sms=5)[:2] == (NOT_RESIDENT, 0)


@pytest.mark.parametrize("known, taken, refused", [(16, [1, 16], [17]), (4096, [17, 300], [16])])
@pytest.mark.quick_cases(1)
def test_dispatch_picks_the_kernel_for_the_size(twillc, build, root, tmp_path, known, taken, refused):
    """The mock runtime knows one of the two kernels, and refuses the other."""
    aliases = [
        f"-Wl,--defsym=gemm_{value}_kernel{entry}={f'gemm_kernel{entry}' if value == known else 'mock_close'}"
        for value in (16, 4096)
        for entry in ("", "_unaligned")
    ]
    options = ["--dispatch", "M=16,4096", f"-DM={known}", "-DN=512", "-DK=8192", "--join=last"]
    both = build_launcher(twillc, build, tmp_path, root / "examples/gemm.yaml", *options, link=aliases)
    for m in taken:
        error, _, results, wanted = launch_gemm(both, m, 40, 600, spoil=both.give_workspace)
        assert error == 0
        np.testing.assert_allclose(results["C"], wanted, rtol=2**-7, atol=1e-3)
    for m in refused:
        assert launch_gemm(both, m, 40, 600, spoil=both.give_workspace)[:2] == (INVALID_VALUE, 0)
