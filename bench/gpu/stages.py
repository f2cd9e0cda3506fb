"""What a run does, most valuable first."""

import json
import re
import sys
from collections.abc import Callable
from typing import Any

from .contests import Contest, contests
from .host import ARCHITECTURES, Host, Refusal, ask, find_tool
from .kernel_cases import KernelCase, examples, first_cases, further_cases
from .supervisor import (
    CRASHED,
    FAILED,
    HUNG,
    OK,
    UNAVAILABLE,
    Ending,
    Result,
    Stage,
    Task,
    judge_by_status,
)

PROBES = "tests/support/record_probes.py"
TORCH_CASES = [  # the methods of torch_cases.Cases
    "aligned tensors",
    "an output inside a larger tensor",
    "dense rows of any length",
    "bases that are 8 bytes off",
    "on a fresh thread",
    "on a side stream",
    "in a cuda graph",
    "overlapping tensors are refused",
    "head size 72",
    "left padding",
    "autograd",
    "under torch compile",
]
BENCHES = {  # sizes for a GPU, and for the emulator
    "gemm": ("M=4096 N=4096 K=4096", "M=256 N=256 K=128"),
    "attention": ("B=4 H=32 SQ=4096 SK=4096", "B=1 H=1 SQ=128 SK=256"),
}
WORKERS = 12
DECODERS = ["transformers", "one", "each"]
VARIANTS = ["plain", "relative", "alibi", "softcap", "causal", "window", "documents"]
SANITIZER_TOOLS = ["memcheck", "synccheck", "racecheck"]
SANITIZER_CANNOT = re.compile(r"=== .*(not supported|Failed to initialize|Unable to find injection)")


def judge_probes(ending: Ending) -> Result:
    try:
        probes = json.loads(ending.output)
    except ValueError:
        return {"status": CRASHED, "detail": ending.detail}
    odd = [probe for probe in probes if probe["status"] != "agrees"]
    lines = [f"{len(probes) - len(odd)} of {len(probes)} probes agree with the emulator"]
    lines += [f"{probe['probe']}: {probe['status']}: {probe['detail']}" for probe in odd]
    return {"status": FAILED if odd or ending.status else OK, "detail": "\n".join(lines), "probes": probes}


def judge_run(ending: Ending) -> Result:
    if ending.status and "has not finished after" in ending.errors:
        return {"status": HUNG, "detail": ending.detail}
    return judge_by_status(ending)


def judge_refusable(ending: Ending) -> Result:
    """`run` names its device as soon as it has a kernel."""
    text = ending.output + ending.errors
    if ending.status in (1, 2) and "device:" not in text and "internal" not in text:
        return {"status": UNAVAILABLE, "detail": f"twillc refuses it for this chip\n{ending.detail}"}
    return judge_run(ending)


def judge_sanitizer(ending: Ending) -> Result:
    if ending.status and (found := SANITIZER_CANNOT.search(ending.output + ending.errors)):
        return {"status": UNAVAILABLE, "detail": f"compute-sanitizer does not work here ({found[1]})"}
    return judge_by_status(ending)


def unavailable(name: str, why: str) -> Task:
    return Task({name: {}}, ["true"], lambda _: {"status": UNAVAILABLE, "detail": why})


class Planner:
    def __init__(self, host: Host, sanitizer: str | None) -> None:
        self.host, self.sanitizer = host, sanitizer
        self.results: dict[tuple[str, str], Result] = {}  # so far, by stage and name
        self.first, self.further = first_cases(), further_cases(host.scratch)

    def stages(self) -> list[Stage]:
        def fixed(tasks: list[Task]) -> Callable[[], list[Task]]:
            return lambda: tasks

        headline, other = contests(self.host.emulated)
        from_python = self.worker("torch_cases", {f"PyTorch, {name}": {} for name in TORCH_CASES})
        correctness = [from_python, self.launcher(), *map(self.run, self.first)]  # the longest start first
        return [
            Stage("probes", 10, fixed(self.probes())),
            Stage("correctness", 20, fixed(correctness)),
            Stage("stuck waits", 2, self.stuck_waits),
            Stage("speed", 40, lambda: self.timings(headline)),
            Stage("works", 25, self.sweep),
            Stage("FlexAttention", 8, lambda: self.on_a_gpu("variants", VARIANTS)),
            Stage("decoding", 8, lambda: self.on_a_gpu("decoding", DECODERS)),
            Stage("calibration", 3, fixed([self.calibration()]), alone=True),
            Stage("more correctness", 10, fixed(list(map(self.run, self.further)))),
            Stage("predictions", 3, fixed(self.benches()), alone=True),
            Stage("more speed", 7, lambda: self.timings(other)),
            Stage("sanitizer", 5, fixed(self.under_sanitizer())),
        ]

    def worker(self, module: str, cases: dict[str, dict[str, Any]]) -> Task:
        host = self.host
        command = [*host.python, "-m", "gpu.worker", module, str(host.build), host.device, host.machine]
        return Task(cases, command, judge=None)

    def probes(self) -> list[Task]:
        host = self.host
        command = [sys.executable, PROBES, str(host.build), f"--target={ARCHITECTURES[host.machine]}"]
        try:
            groups = ask([*command, "--list"], host.environment).splitlines()
        except Refusal as refusal:
            return [unavailable("all", str(refusal))]
        tasks = []
        for group in groups:
            products = host.scratch / "probes" / group
            options = [f"--device={host.device}", f"--group={group}", "-o", str(products)]
            tasks.append(Task({group: {}}, command + options, judge_probes, products))
        return tasks

    def problem_of(self, case: KernelCase) -> list[str]:
        """A graph file has a machine of its own."""
        machine = [] if case.is_graph else [f"--machine={self.host.machine}"]
        return [case.file, *machine, *case.problem.split()]

    def run(self, case: KernelCase) -> Task:
        host = self.host
        if case.is_graph and host.machine != "h100":
            return unavailable(case.name, "a graph's kernel is for Hopper")
        command = [
            host.twillc,
            "run",
            *self.problem_of(case),
            f"--device={host.device}",
            *case.running.split(),
        ]
        return Task({case.name: {}}, command, judge_refusable if case.may_be_refused else judge_run)

    def launcher(self) -> Task:
        host, name, nvcc = self.host, "C++, generated launchers", find_tool("nvcc")
        if not nvcc:
            return unavailable(name, "there is no nvcc")
        command = [sys.executable, "-m", "gpu.launcher", host.twillc, nvcc, host.device, host.machine]
        return Task({name: {}}, command)

    def hung(self) -> list[Result]:
        return [result for result in self.results.values() if result["status"] == HUNG]

    def stuck_waits(self) -> list[Task]:
        """The emulator names them by itself."""
        hung, tasks = {result["name"] for result in self.hung()}, []
        for case in self.first + self.further:
            if case.name in hung and not self.host.emulated:
                command = [sys.executable, "-m", "gpu.stuck", self.host.twillc, case.running]
                tasks.append(Task({case.name: {}}, command + self.problem_of(case)))
        return tasks

    def timings(self, chosen: list[Contest]) -> list[Task]:
        """A process for each contest. An entrant that hung is not tried at other sizes."""
        machine, tasks = self.host.machine, []
        hung = {(result.get("example"), result.get("entrant")) for result in self.hung()}
        for contest in chosen:
            cases = {}
            for entrant in contest.entrants(machine):
                name = contest.case_name(entrant)
                if (contest.example, entrant) in hung:
                    tasks.append(unavailable(name, "it hung at another size"))
                else:
                    cases[name] = contest.facts(entrant, machine)
            tasks.append(self.worker("timing", cases))
        return tasks

    def on_a_gpu(self, module: str, names: list[str]) -> list[Task]:
        """The cases are dealt among workers."""
        if self.host.emulated:
            return [unavailable("all", "it needs a GPU")]
        shares = [names[first::WORKERS] for first in range(min(len(names), WORKERS))]
        return [self.worker(module, {name: {} for name in share}) for share in shares]

    def sweep(self) -> list[Task]:
        try:
            names = ask([sys.executable, "-m", "works", self.host.machine], self.host.environment)
        except Refusal as refusal:
            return [unavailable("all", str(refusal))]
        return self.on_a_gpu("sweep", names.splitlines())

    def calibration(self) -> Task:
        host, products = self.host, self.host.scratch / "calibration"
        options = [
            f"--machine={host.machine}",
            f"--device={host.device}",
            "-o",
            str(products / "machine.yaml"),
        ]

        def judge(ending: Ending) -> Result:
            written = "".join(path.read_text() for path in products.glob("machine.yaml"))
            return judge_by_status(ending) | {"quote": written}

        return Task({"twillc calibrate": {}}, [host.twillc, "calibrate", *options], judge, products)

    def benches(self) -> list[Task]:
        def judge(ending: Ending) -> Result:
            return judge_by_status(ending) | {"quote": ending.output}

        host, tasks = self.host, []
        for example, (large, small) in BENCHES.items():
            defines = [f"-D{define}" for define in (small if host.emulated else large).split()]
            arguments = ["bench", f"examples/{example}.yaml", *defines]
            command = [host.twillc, *arguments, f"--machine={host.machine}", f"--device={host.device}"]
            tasks.append(Task({" ".join(["twillc", *arguments]): {}}, command, judge))
        return tasks

    def under_sanitizer(self) -> list[Task]:
        if not self.sanitizer:
            return [unavailable("all", "it needs a GPU" if self.host.emulated else "no compute-sanitizer")]
        tasks = []
        for tool in SANITIZER_TOOLS:
            options = [f"--tool={tool}", "--error-exitcode=1", "--target-processes=all"]
            for case in examples():
                command = [self.sanitizer, *options, *self.run(case).command]
                tasks.append(Task({f"{tool} {case.name}": {}}, command, judge_sanitizer))
        return tasks
