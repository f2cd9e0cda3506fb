"""What is timed, against whom, and with which goals."""

from dataclasses import dataclass, replace
from typing import Any

HEAD_SIZE = 128
OURS, CUBLAS, CUDNN, TRITON = "twill", "cublas", "cudnn", "triton"

# The options of twillc that are tried for each example, beside the file as it is.
VARIANTS = {
    "h100": {
        "gemm": ["--cluster=1", "-DBN=128", "-DBM=256 -DBN=128"],
        "attention": ["--cluster=1", "-DBN=176", "-DBN=176 --cluster=1"],
        "attention_causal": ["-DBN=176"],
        "attention_backward": ["--cluster=1"],
        "swiglu": ["--cluster=1"],
        "attention_softcap": ["--cluster=1"],
    },
    "b200": {
        "gemm": ["--cluster=1", "-DBK=128", "-DBM=256"],
        "attention": ["-DBM=256", "-DBM=256 --cluster=1"],
        "attention_causal": ["-DBM=256"],
        "attention_backward": ["-DBM=64"],
        "swiglu": ["--cluster=1", "-DBN=256"],
        "attention_softcap": ["-DBM=256"],
    },
}

# Triton's choices: rows and columns of a tile, warps, stages, and whether warps are specialised.
ATTENTION_SHAPES = ["128 128 8 2 plain", "128 128 8 3 plain", "128 64 8 3 plain", "64 64 4 3 plain"]
TRITON_SHAPES = {
    "h100": {
        "gemm": ["128 256 8 3 plain", "128 256 8 4 plain", "128 256 4 3 specialised"],
        "attention": [*ATTENTION_SHAPES, "128 128 4 2 specialised"],
        "attention_causal": ATTENTION_SHAPES,
        "swiglu": ["128 128 8 3 plain", "128 128 8 4 plain", "128 64 4 3 plain"],
        "attention_softcap": [*ATTENTION_SHAPES, "128 128 4 2 specialised"],
    },
    "b200": {
        "gemm": ["128 256 8 3 plain", "128 256 4 4 plain", "128 256 4 3 specialised"],
        "attention": ["128 128 4 2 plain", "128 64 4 3 plain", "128 128 4 2 specialised"],
        "attention_causal": ["128 128 4 2 plain", "128 64 4 3 plain", "128 128 8 2 plain"],
        "swiglu": ["128 128 8 3 plain", "128 128 4 4 plain", "128 256 8 2 plain"],
        "attention_softcap": ["128 128 4 2 plain", "128 64 4 3 plain", "128 128 4 2 specialised"],
    },
}
LIBRARIES = {
    "gemm": CUBLAS,
    "swiglu": CUBLAS,
    "attention": CUDNN,
    "attention_causal": CUDNN,
    "attention_backward": CUDNN,
}


@dataclass(frozen=True)
class Contest:
    example: str
    sizes: tuple[int, int, int]  # M, N and K; or batches, heads and length
    peer: str
    least_ratio: float = 0  # of our speed to the peer's
    least_h100_tflops: float = 0

    @property
    def is_attention(self) -> bool:
        return self.example.startswith("attention")

    @property
    def name(self) -> str:
        return f"{self.example} {'x'.join(map(str, self.sizes))}"

    @property
    def flops(self) -> int:
        """As papers count them: half under a causal mask, and five products for a backward pass."""
        first, second, third = self.sizes
        if not self.is_attention:
            return 2 * first * second * third * (2 if self.example == "swiglu" else 1)
        products = {"attention_causal": 1, "attention_backward": 5}.get(self.example, 2)
        return 2 * products * first * second * third**2 * HEAD_SIZE

    def entrants(self, machine: str) -> list[str]:
        """Each is a family, then a space and its options if it has any."""
        library = [LIBRARIES[self.example]] if self.example in LIBRARIES else []
        ours = [OURS, *(f"{OURS} {options}" for options in VARIANTS[machine][self.example])]
        triton = [f"{TRITON} {shape}" for shape in TRITON_SHAPES[machine].get(self.example, [])]
        return library + ours + triton

    def case_name(self, entrant: str) -> str:
        return f"{self.name}, {entrant}"

    def facts(self, entrant: str, machine: str) -> dict[str, Any]:
        """What the report needs to know of an entrant, whether or not it runs."""
        tflops = self.least_h100_tflops if machine == "h100" else 0
        return {
            "contest": self.name,
            "example": self.example,
            "entrant": entrant,
            "is_peer": entrant.split()[0] != OURS,
            "flops": self.flops,
            "goal": {"peer": self.peer, "ratio": self.least_ratio, "tflops": tflops},
        }


def attention(example: str, length: int, peer: str, ratio: float, tflops: float = 0) -> Contest:
    return Contest(example, (4, 32, length), peer, ratio, tflops)


HEADLINE = [
    attention("attention", 16384, CUDNN, 1, 650),
    Contest("gemm", (8192, 8192, 8192), CUBLAS, 1),
    attention("attention_causal", 16384, CUDNN, 1),
    attention("attention_backward", 16384, CUDNN, 0, 560),
    Contest("swiglu", (8192, 8192, 4096), TRITON, 1.2),
    attention("attention_softcap", 8192, TRITON, 1.2),
]
OTHER_SIZES = [
    Contest("gemm", (4096, 4096, 4096), CUBLAS, 1),
    attention("attention", 4096, CUDNN, 1),
    attention("attention_causal", 4096, CUDNN, 1),
    attention("attention_backward", 4096, CUDNN, 0),
    *(
        attention(example, length, CUDNN, 1)
        for length in (1024, 8192, 2048)
        for example in ("attention", "attention_causal")
    ),
]


def contests(emulated: bool) -> tuple[list[Contest], list[Contest]]:
    """The headline contests, and the others. The emulator has only the first, at tiny sizes."""
    if not emulated:
        return HEADLINE, OTHER_SIZES
    tiny = [replace(each, sizes=(1, 2, 256) if each.is_attention else (256, 512, 128)) for each in HEADLINE]
    return tiny, []
