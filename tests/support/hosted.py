"""Makes Twill take PyTorch's CPU tensors for a GPU's, so that calls reach the mock of libcuda."""

import contextlib
import ctypes

import torch
from twill._eager import Gpus


def pretend() -> ctypes.Array[ctypes.c_char]:
    """Gives the current stream, in which the mock describes each launch."""
    stream = ctypes.create_string_buffer(1024)
    address = ctypes.addressof(stream)
    answers = {"current": lambda: 0, "index": lambda _: 0, "stream": lambda _: address, "capturing": bool}
    for name, answer in answers.items():
        setattr(Gpus, name, staticmethod(answer))
    vars(torch.cuda)["device"] = contextlib.nullcontext
    return stream
