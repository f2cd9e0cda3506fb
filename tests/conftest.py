"""Fixtures for every command-level test. TWILL_BUILD names the build folder, `build` by default."""

import os
import shutil
import signal
import subprocess
import zlib
from collections import Counter
from pathlib import Path

import pytest
from device import Device

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("TWILL_BUILD", "build")
MACHINES = ("h100", "b200")


def pytest_configure():
    """Puts support/nvrtc_cache.c in front of NVRTC, unless TWILL_NVRTC chooses a library."""
    cache = BUILD / "tests" / "codegen" / "libnvrtc_cache.so"
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    folders = [home / "lib64", home / "lib", ROOT / ".deps" / "nvrtc" / "lib"]
    found = [path for folder in folders for path in folder.glob("libnvrtc.so.1[23]")]
    builtins = [path for library in found[:1] for path in library.parent.glob("libnvrtc-builtins.so.*")]
    if builtins and cache.exists() and "TWILL_NVRTC" not in os.environ:
        (folder := ROOT / ".deps" / "nvrtc-cache").mkdir(parents=True, exist_ok=True)
        paths = {"NVRTC": cache, "CACHE_NVRTC": found[0].resolve(), "CACHE_BUILTINS": builtins[0]}
        os.environ |= {
            f"TWILL_{name}": str(path) for name, path in (paths | {"CACHE_FOLDER": folder}).items()
        }


def is_on_its_slow_chip(item):
    """A case for both chips is quick on the one that its name picks."""
    machine = getattr(item, "callspec", None) and item.callspec.params.get("machine")
    if machine not in MACHINES or "golden" in item.fixturenames or item.get_closest_marker("sanitize"):
        return False
    if any("machine" in marker.args[0] for marker in item.iter_markers("parametrize")):
        return False  # the test has chosen its own cases
    return machine != MACHINES[zlib.crc32(item.name.replace(machine, "").encode()) % 2]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks as slow what tools/test has no time for."""
    quick = Counter()
    for item in items:
        if item.get_closest_marker("slow"):
            continue
        limit = item.get_closest_marker("quick_cases")
        if "torch" in item.fixturenames:
            item.add_marker(pytest.mark.ci)
        if item.get_closest_marker("ci") or is_on_its_slow_chip(item):
            item.add_marker(pytest.mark.slow)
        elif limit:
            quick[item.function] += 1
            if quick[item.function] > limit.args[0]:
                item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def children_hear_ctrl_c():
    """A shell has its background jobs ignore SIGINT, and the programs under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(params=MACHINES)
def machine(request):
    """Repeats a test for each built-in machine."""
    return request.param


@pytest.fixture(scope="session")
def twillc(build):
    """Runs twillc in the project's root, checks its exit status (unless None) and gives the process."""

    def run(*args, status=0, stdin="", cwd=ROOT, env=None, timeout=300):
        done = subprocess.run(
            [build / "twillc", *map(str, args)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=cwd,
            env={**os.environ, **(env or {})},
            timeout=timeout,
        )
        assert done.returncode >= 0 and "Sanitizer" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout[-2000:] + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def golden():
    """Compares text with the file tests/golden/NAME, which TWILL_UPDATE=1 rewrites first."""

    def compare(name, text):
        path = ROOT / "tests" / "golden" / name
        if os.environ.get("TWILL_UPDATE") == "1":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8"), "if the change is meant, run tools/test --update"

    return compare


@pytest.fixture(scope="session")
def mock_gpu(tmp_path_factory):
    """The environment in which libcuda is emulator/mock/libcuda.c."""
    nvcc = shutil.which("nvcc")
    roots = [
        os.environ.get("CUDA_HOME"),
        nvcc and Path(nvcc).resolve().parent.parent,
        "/usr/local/cuda",
        "/usr",
    ]
    headers = [Path(root, "include") for root in roots if root and Path(root, "include", "cuda.h").exists()]
    if not headers:
        pytest.skip("needs the CUDA toolkit's cuda.h")
    folder, source = tmp_path_factory.mktemp("mock"), ROOT / "tests" / "emulator" / "mock" / "libcuda.c"
    options = ["-shared", "-fPIC", "-Wall", "-Werror", "-isystem", headers[0]]
    subprocess.run(["cc", *options, source, "-o", folder / "libcuda.so.1"], check=True)
    return {"LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"}


@pytest.fixture
def emulator(build, tmp_path):
    """Launches hand-written kernels; see support/device.py."""
    return Device(build, tmp_path)


@pytest.fixture
def device(build, tmp_path):
    """The same for kernels that have no fault, which TWILL_DEVICE=gpu sends to a GPU."""
    return Device(build, tmp_path, os.environ.get("TWILL_DEVICE", "emulator"))
