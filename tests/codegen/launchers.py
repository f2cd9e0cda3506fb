"""A generated launcher, built by the host compiler and linked to mock/cudart.c, over the emulator."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest
from device import from_bf16, to_bf16
from plans import cuda_headers, struct_of

HERE = Path(__file__).resolve().parent
STREAM, SMS = 0x5150, 4


class Launcher:
    def __init__(self, name, library, ptx, unaligned_ptx, header):
        self.name, self.ptx, self.unaligned_ptx, self.struct = name, ptx, unaligned_ptx, struct_of(header)
        self.library = ctypes.CDLL(library)
        self.library.mock_upload.restype = ctypes.c_uint64
        self.library.mock_message.restype = ctypes.c_char_p
        self.function = getattr(self.library, f"{name}_launch")

    def place(self, arguments, name, values, padding):
        """Uploads a tensor with its inner dimensions widened by NaN. Gives the array and its part."""
        whole = np.pad(values, [(0, 0)] + [(0, padding)] * (values.ndim - 1), constant_values=np.nan)
        whole = np.ascontiguousarray(whole) if values.dtype == np.float32 else to_bf16(whole)
        if whole.size:
            setattr(arguments, name, self.library.mock_upload(whole.ctypes, ctypes.c_size_t(whole.nbytes)))
        if padding:
            getattr(arguments, f"{name}_strides")[:] = [
                stride // whole.itemsize for stride in whole.strides[:-1]
            ]
        return whole, tuple(map(slice, values.shape))

    def fetch(self, address, whole, part):
        if whole.size:
            self.library.mock_download(whole.ctypes, ctypes.c_uint64(address), ctypes.c_size_t(whole.nbytes))
        values = whole if whole.dtype == np.float32 else from_bf16(whole)
        result = values[part].copy()
        values[part] = np.nan
        assert np.isnan(values).all(), "the padding was written"
        return result

    def give_workspace(self, arguments):
        """A plan, or zeros, as the header asks."""
        is_planned = hasattr(self.library, f"{self.name}_plan")
        measure = self.library[f"{self.name}_{'plan' if is_planned else 'workspace'}_bytes"]
        measure.restype = ctypes.c_size_t
        content = ctypes.create_string_buffer(measure(ctypes.byref(arguments)))
        assert not is_planned or self.library[f"{self.name}_plan"](ctypes.byref(arguments), 1, content) == 0
        arguments.workspace = self.library.mock_upload(content, ctypes.c_size_t(len(content)))

    @property
    def took_unaligned_entry(self):
        return bool(ctypes.c_int.in_dll(self.library, "mock_unaligned").value)

    def launch(self, tensors, padding=0, spoil=None, **fields):
        """A float64 array stands for bf16. Gives the error, the count of launches and the tensors."""
        self.library.mock_open(self.ptx.encode(), f"{self.name}_kernel".encode(), SMS)
        self.library.mock_add_unaligned(self.unaligned_ptx.encode())
        arguments = self.struct(**fields)
        placed = {name: self.place(arguments, name, values, padding) for name, values in tensors.items()}
        addresses = {name: getattr(arguments, name) for name in tensors}
        if spoil:
            spoil(arguments)
        error = self.function(ctypes.byref(arguments), ctypes.c_void_p(STREAM))
        results = {name: self.fetch(addresses[name], *placed[name]) for name in tensors}
        message, launches = (
            self.library.mock_message(),
            ctypes.c_int.in_dll(self.library, "mock_launches").value,
        )
        self.library.mock_close()
        assert not message
        assert not launches or ctypes.c_void_p.in_dll(self.library, "mock_stream").value == STREAM
        return error, launches, results


def link_to_mock(build, folder, entry, defines=(), link=()):
    """Makes the folder's k.so of its k.cu and the mock runtime, which knows the kernel `entry`."""
    flags = ["-fPIC", "-Wall", "-Wextra", "-Werror", "-isystem", cuda_headers()]
    # The mock's functions must win over the real runtime's, which PyTorch may have loaded.
    shared = ["-shared", "-Wl,-Bsymbolic", "-Wl,--no-undefined", *link]
    for command in (
        ["cc", *flags, f"-DKERNEL={entry}", "-I", HERE / "../../src", "-c", HERE / "mock/cudart.c"],
        ["c++", *flags, *defines, "-std=c++17", "-c", "-xc++", "k.cu"],
        ["c++", *shared, "k.o", "cudart.o", build / "libtwill.a", "-o", "k.so"],
    ):
        subprocess.run(command, cwd=folder, check=True)


def build_launcher(twillc, build, folder, path, *options, link=()):
    """Of a kernel file whose stem is the kernel's name. `link` has more options for the linker."""
    if not (cuda_headers() / "cuda.h").exists():
        pytest.skip("needs the CUDA toolkit's headers; tools/setup --tests installs them")
    for extension in ("cu", "h", "ptx"):
        twillc(path, *options, "-o", folder / f"k.{extension}")
    twillc(path, *options, "--entry=unaligned", "-o", folder / "unaligned.ptx")
    link_to_mock(build, folder, f"{path.stem}_kernel", link=link)
    texts = [(folder / file).read_text() for file in ("k.ptx", "unaligned.ptx", "k.h")]
    return Launcher(path.stem, folder / "k.so", *texts)
