"""Gathers what another machine needs into one folder, which is laid out as the project is."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from common import ROOT

from .host import Refusal

MOST_BYTES = 40 << 20

SOURCES = [
    "LICENSE",
    "tools/gpu-test",
    "bench/common.py",
    "bench/work*.py",
    "bench/measured/*",
    "bench/workloads/*",
    "bench/gpu/*.py",
    "python/twill/**/*.py",
    "examples/**/*.*",
    "tests/codegen/awkward.py",
    "tests/emulator/kernels/*",
    "tests/kernels/**/*.*",
    "tests/support/*.py",
]
PROGRAMS = ["twillc", "tests/emulator/launch_job"]
LIBRARY = "libtwill.so"

# The C and C++ runtimes go to build/runtime, and all other libraries to build/lib.
RUNTIME = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")
# The driver, NVRTC and Python ask for these parts of glibc, which must be of the same release as its libc.
GLIBC_PARTS = ["libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"]

# The machine's own runtimes are preferred, since its driver was installed for them.
START_SCRIPT = """#!/bin/sh
# Starts the program with this machine's C and C++ runtimes, or with the pack's if those are too old.
build=$(dirname "$0")/{to_build}
export LD_LIBRARY_PATH="$build/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
if "$build/bin/twillc" --version >/dev/null 2>&1; then
    exec "$build/bin/{name}" "$@"
fi
exec "$build/runtime/ld.so" --library-path "$build/runtime:$LD_LIBRARY_PATH" "$build/bin/{name}" "$@"
"""

README = """This folder checks, times and calibrates the Twill compiler on an H100, an H200 or a B200.
It needs NVIDIA's driver, a CUDA toolkit, and Python 3.10 or later with PyTorch and NumPy; but no network.

    tools/gpu-test RESULTS

takes under nine minutes, and writes its report to the folder RESULTS. Please send us that folder.
The same command again goes on with what was left out. It changes none of the GPU's settings.

LICENSE covers Twill. build/lib and build/runtime hold unchanged copies of other projects' libraries, under
their own licences: Z3, libyaml and Jansson (MIT), glibc (LGPL), and GCC's runtimes (GPL, with its exception).
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def copy_sources(folder: Path) -> None:
    for pattern in SOURCES:
        for source in ROOT.glob(pattern):
            if "__pycache__" in source.parts or source.name.startswith("test_"):
                continue
            copy = folder / source.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)


def copy_programs(build: Path, packed: Path) -> None:
    """A script stands where each program does in a build folder."""
    (packed / "bin").mkdir(parents=True)
    output_of("strip", "--strip-debug", "-o", packed / LIBRARY, build / LIBRARY)
    for program in map(Path, PROGRAMS):
        output_of("strip", "--strip-debug", "-o", packed / "bin" / program.name, build / program)
        script = packed / program
        script.parent.mkdir(parents=True, exist_ok=True)
        to_build = "../" * len(program.parent.parts) + "."
        script.write_text(START_SCRIPT.format(to_build=to_build, name=program.name))
        script.chmod(0o755)


def copy_libraries(build: Path, packed: Path) -> None:
    own, runtime = packed / "lib", packed / "runtime"
    own.mkdir()
    runtime.mkdir()
    listing = output_of("ldd", *(build / name for name in [*PROGRAMS, LIBRARY]))
    libraries = dict(re.findall(r"^\t(\S+) => (/.*) \(0x", listing, re.MULTILINE))
    for name, path in libraries.items():
        shutil.copy(path, (runtime if RUNTIME.match(name) else own) / name)
    for name in GLIBC_PARTS:
        shutil.copy(Path(libraries["libc.so.6"]).with_name(name), runtime)
    loader = re.findall(r"^\t(/\S+) \(0x", listing, re.MULTILINE)[0]
    shutil.copy(loader, runtime / "ld.so")


def pack(build: Path, folder: Path) -> int:
    """The folder appears whole or not at all. Gives its size in bytes."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} exists, and is not an empty folder")
    if (build / "runtime").exists():
        raise Refusal(f"{build} is packed already; copy the folder that holds it")
    for name in [*PROGRAMS, LIBRARY]:
        if not (build / name).exists():
            raise Refusal(f"there is no {name} in {build}; build it first")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".packing-", dir=folder.parent) as scratch:
        draft = Path(scratch, "pack")
        copy_sources(draft)
        copy_programs(build, draft / "build")
        copy_libraries(build, draft / "build")
        (draft / "README").write_text(README)
        size = sum(path.stat().st_size for path in draft.rglob("*"))
        if size >= MOST_BYTES:
            raise Refusal(f"the pack would take {size / 2**20:.1f} MiB, and the limit is {MOST_BYTES >> 20}")
        draft.rename(folder)
    return size
