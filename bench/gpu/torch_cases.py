"""Calls kernels with PyTorch tensors as a user does, as cases of worker.py. PyTorch gives the references."""

import functools
import runpy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import twill
from common import EXAMPLES
from torch import Tensor

from .supervisor import OK, Result
from .worker import Setting, Unavailable, wait_for_gpu

FIRST_PYTORCH = "2.9"  # that the package supports
UNTOUCHED = 77.0


@functools.cache
def compiled(machine: str, example: str, **params: float) -> Any:
    return twill.compile(EXAMPLES / f"{example}.yaml", None, machine=machine, tuned=None, **params)


class Cases:
    """Each method whose name does not begin with an underscore is a case."""

    def __init__(self, setting: Setting) -> None:
        self._machine = setting.machine
        self._device = "cuda" if setting.device == "gpu" else "cpu"
        self._gemm = compiled(setting.machine, "gemm")

    def _integers(self, *shape: int) -> Tensor:
        """Their products and sums are exact in float32."""
        return torch.randint(-2, 3, shape, device=self._device).bfloat16()

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self._device).half()

    def _expect(self, result: Tensor, expected: Tensor, tolerance: float = 0) -> None:
        if self._device == "cuda":
            wait_for_gpu()
        torch.testing.assert_close(result.float(), expected.float(), atol=tolerance, rtol=tolerance)

    def _expect_product(self, result: Tensor, a: Tensor, b: Tensor) -> None:
        if self._device == "cuda":
            wait_for_gpu()
        self._expect(result, (a.float() @ b.float().T).bfloat16())

    def _need_gpu(self) -> None:
        if self._device != "cuda":
            raise Unavailable("it needs a GPU")

    def aligned_tensors(self) -> None:
        a, b = self._integers(300, 128), self._integers(520, 128)
        self._expect_product(self._gemm(a, b), a, b)

    def on_a_side_stream(self) -> None:
        """A launch on any other stream would read `a` before the long work ahead of it has filled it."""
        self._need_gpu()
        values, b, a = (self._integers(256, 64) for _ in range(3))
        self._expect_product(self._gemm(a, b), a, b)  # loading a kernel may wait for the GPU
        with torch.cuda.stream(torch.cuda.Stream()):
            ballast = torch.empty(1 << 28, device="cuda")
            for _ in range(50):
                ballast.zero_()
            a.copy_(values)
            self._expect_product(self._gemm(a, b), values, b)

    def on_a_fresh_thread(self) -> None:
        a, b, c = self._integers(128, 64), self._integers(256, 64), self._integers(128, 256)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self._gemm, a, b, C=c).result()
        self._expect_product(c, a, b)

    def dense_rows_of_any_length(self) -> None:
        a, b = self._integers(130, 77), self._integers(197, 77)
        c = self._gemm(a, b)
        assert c.is_contiguous(), f"the output has strides {c.stride()}"
        self._expect_product(c, a, b)

    def an_output_inside_a_larger_tensor(self) -> None:
        """Its rows end inside 16 bytes, and what follows them is the caller's."""
        a, b = self._integers(100, 64), self._integers(70, 64)
        whole = torch.full((100, 80), UNTOUCHED, device=self._device).bfloat16()
        self._gemm(a, b, C=whole[:, :70])
        self._expect_product(whole[:, :70], a, b)
        self._expect(whole[:, 70:], torch.full_like(whole[:, 70:], UNTOUCHED))

    def bases_that_are_8_bytes_off(self) -> None:
        a, b, c = (self._integers(4 + 128 * width)[4:].view(128, width) for width in (64, 64, 128))
        self._gemm(a, b, C=c)
        self._expect_product(c, a, b)

    def head_size_72(self) -> None:
        q, k, v = (self._normal(1, 2, length, 72) for length in (150, 300, 300))
        expected = (q.float() @ k.float().mT * 72**-0.5).softmax(-1) @ v.float()
        self._expect(compiled(self._machine, "attention", D=72)(q, k, v), expected, 2e-3)

    def left_padding(self) -> None:
        """The bias hides a whole tile of keys before the first that counts."""
        q, k, v = (self._normal(1, 1, length, 64) for length in (128, 256, 256))
        bias = self._normal(1, 128, 256)
        bias[..., :128] = -torch.inf
        expected = (q.float() @ k.float().mT / 8 + bias).softmax(-1) @ v.float()
        self._expect(compiled(self._machine, "attention_bias")(q, k, v, bias), expected, 2e-3)

    def overlapping_tensors_are_refused(self) -> None:
        a, b = self._integers(128, 128), self._integers(128, 128)
        try:
            self._gemm(a, b, C=a)
        except twill.InputError:
            return
        raise AssertionError("an output that is also an input was accepted")

    def under_torch_compile(self) -> None:
        """With no generated code, which would need Triton and a C compiler."""
        a, b, gemm = self._integers(128, 64), self._integers(256, 64), self._gemm
        function = torch.compile(lambda x, y: gemm(-x, y), backend="aot_eager", fullgraph=True)
        self._expect_product(function(a, b), -a, b)

    def in_a_cuda_graph(self) -> None:
        self._need_gpu()
        a, b = self._integers(256, 64), self._integers(256, 64)
        self._expect_product(self._gemm(a, b), a, b)  # the first call loads the kernel
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            c = self._gemm(a, b)
        a.copy_(self._integers(256, 64))
        graph.replay()
        self._expect_product(c, a, b)

    def autograd(self) -> None:
        example = runpy.run_path(str(EXAMPLES / "python" / "attention_autograd.py"))
        example["check"](example["Attention"].apply, self._device)


def perform(setting: Setting, case: str) -> Result:
    if torch.__version__ < FIRST_PYTORCH:
        raise Unavailable(f"it needs PyTorch {FIRST_PYTORCH} or later, not {torch.__version__}")
    torch.manual_seed(0)
    method: Callable[[], None] = getattr(Cases(setting), case.removeprefix("PyTorch, ").replace(" ", "_"))
    method()
    return {"status": OK}
