"""What this machine has, and how to start programs on it."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import ROOT

BAD_USAGE, MISSING = 2, 3  # exit statuses, as twillc has them
ARCHITECTURES = {"h100": "sm_90a", "b200": "sm_100a"}
PYTHON_FOLDERS = ["bench", "python", "tests/support"]
SURVEY_SECONDS = 45  # a driver may take long to wake a GPU
QUESTION_SECONDS = 10


class Refusal(Exception):
    """Ends the command with a message."""

    def __init__(self, message: str, status: int = BAD_USAGE) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Host:
    build: Path
    scratch: Path
    device: str  # "gpu" or "emulator"
    environment: dict[str, str]  # of every child
    python: list[str]  # starts a Python that can load libtwill.so
    facts: dict[str, Any]  # for the report

    @property
    def twillc(self) -> str:
        return str(self.build / "twillc")

    @property
    def machine(self) -> str:
        return str(self.facts["machine"])

    @property
    def emulated(self) -> bool:
        return self.device == "emulator"


def ask(command: list[str], environment: dict[str, str], seconds: float = QUESTION_SECONDS) -> str:
    """Gives what a short command prints. A child that is stuck in the driver may outlive its kill."""
    pipes: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    try:
        child = subprocess.Popen(command, cwd=ROOT, env=environment, text=True, errors="replace", **pipes)
    except OSError as error:
        raise Refusal(f"cannot start {command[0]}: {error.strerror}", MISSING) from error
    try:
        output, errors = child.communicate(timeout=seconds)
    except subprocess.TimeoutExpired as error:
        child.kill()
        raise Refusal(f"`{' '.join(command)}` gave no answer in {seconds:g} s", MISSING) from error
    if child.returncode:
        raise Refusal(f"`{' '.join(command)}` failed: {errors.strip()[-1000:]}", MISSING)
    return str(output).strip()


def find_tool(name: str) -> str | None:
    """One of the CUDA toolkit's programs."""
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "bin")
    return shutil.which(name) or shutil.which(name, path=toolkit)


def environment_for(build: Path, scratch: Path, device: str) -> dict[str, str]:
    """Caches that the user has not placed go to the scratch folder, so that only the results are left."""
    environment = dict(os.environ)

    def prepend(variable: str, folders: list[Path]) -> None:
        environment[variable] = ":".join(filter(None, [*map(str, folders), environment.get(variable)]))

    prepend("PYTHONPATH", [ROOT / folder for folder in PYTHON_FOLDERS])
    if (build / "lib").exists():
        prepend("LD_LIBRARY_PATH", [build / "lib"])
    if device == "emulator":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    caches = ["TWILL_CACHE", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"]
    environment = {variable: str(scratch / variable.lower()) for variable in caches} | environment
    return environment | {"TWILL_LIBRARY": str(build / "libtwill.so"), "TMPDIR": str(scratch)}


def find_python(build: Path, environment: dict[str, str]) -> list[str]:
    """This Python; under a pack's own C and C++ runtimes if the machine's are too old for libtwill.so."""
    runtime = build / "runtime"
    if not runtime.exists():
        return [sys.executable]
    try:
        ask([sys.executable, "-c", "import twill"], environment)
    except Refusal:
        # Conda's Python has an RPATH to its own libstdc++, which only a preload overrides.
        loader = [str(runtime / "ld.so"), "--preload", str(runtime / "libstdc++.so.6")]
        loader += ["--library-path", f"{runtime}:{environment['LD_LIBRARY_PATH']}"]
        return [*loader, "--argv0", sys.executable, os.path.realpath(sys.executable)]
    return [sys.executable]


def state_of_gpu(environment: dict[str, str]) -> str:
    """Power and clocks bound every speed, and memory in use betrays another user of the GPU."""
    fields = "index,name,driver_version,power.limit,clocks.max.sm,temperature.gpu,memory.used,utilization.gpu"
    try:
        return ask(["nvidia-smi", f"--query-gpu={fields}", "--format=csv"], environment)
    except Refusal as refusal:
        return str(refusal)


def fingerprint(build: Path) -> str:
    """Of the compiler and the kernel files, so that a report never mixes the results of two versions."""
    packed = build / "bin" / "twillc"
    digest = hashlib.sha256((packed if packed.exists() else build / "twillc").read_bytes())
    for path in sorted(ROOT.glob("examples/**/*.yaml")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def survey(build: Path, scratch: Path, device: str, machine: str) -> Host:
    if not (build / "twillc").exists():
        raise Refusal(f"there is no twillc in {build}; build it first")
    if not os.access(build / "twillc", os.X_OK):
        raise Refusal(f"{build / 'twillc'} may not be executed; try `chmod -R +x {build}`")
    environment = environment_for(build, scratch, device)
    version = ask([str(build / "twillc"), "--version"], environment)
    answer = ask([sys.executable, "-m", "gpu.survey", device, machine], environment, SURVEY_SECONDS)
    facts = json.loads(answer.splitlines()[-1])
    if "missing" in facts:
        raise Refusal(f"nothing was tested: {facts['missing']}", MISSING)
    environment["TWILL_NVRTC"] = facts["nvrtc"]
    facts |= {
        "twillc": version,
        "fingerprint": fingerprint(build),
        "system": platform.platform(),
        "python": platform.python_version(),
    }
    if device == "gpu":
        facts["nvidia_smi"] = state_of_gpu(environment)
    return Host(build, scratch, device, environment, find_python(build, environment), facts)
